"""One thread keeps the GIL while it waits for a mutex, whose owner needs the GIL."""
import ctypes
import os
import threading

releasing, holding = ctypes.CDLL(None), ctypes.PyDLL(None)
mutex = ctypes.create_string_buffer(64)
owned = threading.Event()


def own():
    releasing.pthread_mutex_lock(mutex)
    owned.set()
    while True:
        releasing.usleep(1000)


def idle():
    threading.Event().wait()


def take():
    holding.pthread_mutex_lock(mutex)


threading.Thread(target=idle, daemon=True).start()
threading.Thread(target=own, daemon=True).start()
owned.wait()
os.write(1, b"ready\n")
take()
