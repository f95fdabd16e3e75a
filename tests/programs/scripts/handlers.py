"""A service with one handler that keeps small objects, and a busier one that keeps nothing."""
import os
import time

users: list[object] = []


def remember_user(number: int) -> None:
    users.append({"name": f"user-{number}", "tags": [str(number)]})


def render_reply(number: int) -> int:
    return len({"status": f"ok {number}", "rows": [str(number)] * 3})


print("ready", flush=True)
served = 0
while not os.path.exists("stop"):
    for served in range(served + 1, served + 200):
        remember_user(served)
        for _ in range(10):
            render_reply(served)
    time.sleep(0.01)
