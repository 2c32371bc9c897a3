"""A service whose one request waits for a lock, for PostgreSQL and for a datagram that never comes."""
import ctypes
import http.server
import socket
import sys
import threading
import time

libpq = ctypes.CDLL("libpq.so.5")
libpq.PQconnectdb.restype = ctypes.c_void_p
cache, asked = threading.Lock(), threading.Event()
name_server = socket.socket(type=socket.SOCK_DGRAM)
name_server.bind(("127.0.0.1", 0))


def refresh():
    asked.wait()
    time.sleep(0.4)
    cache.release()


def get_cached():
    asked.set()
    with cache:
        pass


def find_user():
    options = f"host=127.0.0.1 port={sys.argv[1]} user=postgres sslmode=disable gssencmode=disable"
    database = ctypes.c_void_p(libpq.PQconnectdb(options.encode()))
    libpq.PQexec(database, b"SELECT pg_sleep(0.3)")
    libpq.PQfinish(database)


def resolve():
    with socket.socket(type=socket.SOCK_DGRAM) as client:
        client.settimeout(0.2)
        client.connect(name_server.getsockname())
        client.send(b"?")
        try:
            client.recv(512)
        except TimeoutError:
            pass


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        get_cached()
        find_user()
        resolve()
        print("handled by", threading.get_native_id(), flush=True)
        self.send_response(204)
        self.end_headers()


class Server(http.server.ThreadingHTTPServer):
    def server_bind(self):
        """Does not look up the machine's name, as the base class would."""
        self.socket.bind(self.server_address)


cache.acquire()
refresher = threading.Thread(target=refresh)
refresher.start()
server = Server(("127.0.0.1", 0), Handler)
print("ready", server.socket.getsockname()[1], name_server.getsockname()[1], refresher.native_id, flush=True)
server.serve_forever()
