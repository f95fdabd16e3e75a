"""Allocates in threads, generators, coroutines, a fork, callbacks from C and code without the GIL.

With a file's name, it saves there each stack that the interpreter itself reports, as lists of "file:line".
"""
import asyncio
import ctypes
import difflib
import json
import os
import re
import sys
import threading
import zlib
from types import FrameType
from typing import Any, Iterator, Optional

TEXT = " ".join(f"word{number % 997}" for number in range(3000))
seen: set[tuple[str, ...]] = set()


def note_stack(frame: Optional[FrameType], _event: str, _argument: object) -> Any:
    stack = []
    while frame:
        frame.f_trace_opcodes = True
        stack.append(f"{frame.f_code.co_filename}:{frame.f_lineno or 0}")
        frame = frame.f_back
    seen.add(tuple(stack))
    return note_stack


def rows(count: int) -> Iterator[dict[str, object]]:
    for number in range(count):
        yield {"id": number, "name": f"row {number}", "parts": TEXT[: number % 200].split()}


class Größe:
    def __init__(self, number: int) -> None:
        self.text = "ü" * number


async def answer(number: int) -> str:
    await asyncio.sleep(0)
    return json.dumps(list(rows(number)), indent=1)


async def serve() -> None:
    await asyncio.gather(*(answer(number) for number in range(12)))


def without_the_gil() -> None:
    libc = ctypes.CDLL(None)
    libc.malloc.restype = ctypes.c_void_p
    for _ in range(50):
        libc.free(ctypes.c_void_p(libc.malloc(12_345)))
        zlib.compress(TEXT.encode())


def work() -> None:
    json.loads(json.dumps(list(rows(300))), object_hook=lambda row: Größe(row["id"]))
    re.sub(r"\d+", lambda match: match[0] * 2, TEXT)
    list(difflib.unified_diff(TEXT.split()[:150], TEXT.split()[20:170]))
    asyncio.run(serve())
    without_the_gil()


def main() -> None:
    thread = threading.Thread(target=work)
    thread.start()
    thread.join()
    # The child does nothing that its parent does not.
    child = os.fork()
    work()
    if child == 0:
        os._exit(0)
    os.wait()


if len(sys.argv) > 1:
    sys._getframe().f_trace_opcodes = True
    threading.settrace(note_stack)
    sys.settrace(note_stack)
main()
sys.settrace(None)
if len(sys.argv) > 1:
    with open(sys.argv[1], "w") as file:
        json.dump(list(seen), file)
