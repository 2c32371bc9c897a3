"""Spends its time in known places."""
import os
import time


def spin():
    end = time.thread_time() + 0.1
    while time.thread_time() < end:
        for _ in range(2000): pass  # Most samples land in the loop of the interpreter itself.


def nap():
    time.sleep(0.001)


def other_nap():
    time.sleep(0.001)


def main():
    spin()
    for _ in range(20):
        nap()
        os.getppid()
        other_nap()
        os.getpid()


main()
