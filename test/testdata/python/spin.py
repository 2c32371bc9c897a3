"""Loops for ever, without a syscall."""
import os


def spin():
    os.write(1, b"ready\n")
    while True:
        pass


spin()
