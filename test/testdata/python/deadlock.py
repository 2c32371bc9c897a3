"""Two threads take two locks in opposite orders, and a third waits for an event."""
import os
import threading

accounts, journal = threading.RLock(), threading.RLock()
both = threading.Barrier(2)


def transfer():
    with accounts:
        both.wait()
        with journal:
            pass


def audit():
    with journal:
        both.wait()
        os.write(1, b"ready\n")
        with accounts:
            pass


threading.Thread(target=threading.Event().wait, daemon=True).start()
threading.Thread(target=audit, daemon=True).start()
transfer()
