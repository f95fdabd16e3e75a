"""Threads that allocate and check their work, until the file "stop" is there."""
import json
import os
import zlib
from concurrent.futures import ThreadPoolExecutor


def is_always_right(count: int) -> bool:
    while not os.path.exists("stop"):
        rows = [{"id": number, "name": f"row {number}" * (number % 90)} for number in range(count)]
        if json.loads(zlib.decompress(zlib.compress(json.dumps(rows).encode(), 1))) != rows:
            return False
    return True


print("ready", flush=True)
with ThreadPoolExecutor(3) as pool:
    print("well" if all(pool.map(is_always_right, [30, 500, 12_000])) else "wrong")
