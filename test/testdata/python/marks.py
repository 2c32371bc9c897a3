"""Makes calls from all kinds of frames, and prints the stack that Python itself sees at each."""
import itertools
import os
import sys
import threading

labels = itertools.count()


def describe(label, frame):
    stack = []
    while frame:
        code = frame.f_code
        name = getattr(code, "co_qualname", code.co_name)
        stack.append(f"{name} {code.co_filename}:{frame.f_lineno or 0}")
        frame = frame.f_back
    os.write(1, "|".join([label] + stack).encode() + b"\n")
    return label


def mark(kind="mark"):
    try:
        os.chdir(describe(f"{kind}-{os.getpid()}-{next(labels)}", sys._getframe()))
    except OSError:
        pass


class Größe:
    def __init__(self):
        list(map(lambda _: self.測る(),
                 [1]))

    def 測る(self):
        for _ in generate():
            pass

    def __del__(self):
        mark()


def generate():
    yield mark()


async def inner():
    mark()


async def outer():
    await inner()


def recurse(n):
    return recurse(n - 1) if n else mark()


Größe()
try:
    outer().send(None)
except StopIteration:
    pass
recurse(100)

# Each is freed before the next is made, which so gets the same addresses.
for i in range(100, 200):
    scope = {"mark": mark}
    exec(compile("\n" * (i % 3) + f"def f{i}():\n" + "\n" * (i % 5) + f" mark()\nf{i}()", f"file{i}", "exec"), scope)
    scope.clear()

thread = threading.Thread(target=mark)
thread.start()
thread.join()
if os.fork() == 0:
    mark()
    os._exit(0)
os.wait()

# The library has line tables of every form.
import textwrap

calls = itertools.count()
sys.setprofile(lambda frame, event, _: event == "c_call" and next(calls) % 7 == 0 and mark())
textwrap.fill(textwrap.dedent(__doc__), 20)
textwrap.re.compile(r"(?P<a>[a-f]+|x{2,3})*?\b(?=y)")
sys.setprofile(None)
