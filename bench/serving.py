"""Servers, side by side."""
import json
import math
import shlex
import statistics
import tempfile
import time
from pathlib import Path

from harness import PROGRAMS, SOURCE, Json, capture, measure, mib, table

SERVER = [str(PROGRAMS / "server"), "{port}"]
URL = "http://127.0.0.1:{port}/"
VERDICTS = {"faster", "slower"}


def half_width(gain: Json) -> float:
    return math.sqrt(gain["high"] / gain["low"]) - 1


def show_gain(gain: Json) -> str:
    return f"{gain['estimate']:.3f} ±{half_width(gain):.1%}" if gain else ""


def servers() -> str:
    """The manual's examples, for two minutes each. memcached's figures are for a load, not a request."""
    names = ["PostgreSQL", "memcached", "nginx", "gunicorn"]
    with tempfile.TemporaryDirectory() as folder:
        capture([str(SOURCE / "scripts" / "examples"), "2m", folder])
        results = [json.loads(path.read_text()) for path in sorted(Path(folder).iterdir())]
    return table(
        ["Server", "Variant", "Gain in CPU", "Verdict", "Gain in throughput", "Held, against stock's"],
        [
            [
                name,
                f"`{row['name']}`",
                show_gain(row["speedup"]),
                row["verdict"],
                show_gain(row["metrics"].get("throughput", row["metrics"]["time"])["gain"]),
                f"{mib(row['memory']['held_bytes'])}, {mib(result['results'][0]['memory']['held_bytes'])}",
            ]
            for name, result in zip(names, results)
            for row in result["results"][1:]
        ],
    )


def identical_servers() -> str:
    redis = ["redis-server", "--bind", "127.0.0.1", "--port", "{port}", "--dir", "{dir}", "--save", ""]
    options = ["--side-by-side", "--load", "redis-benchmark -p {port} -n 400000 -P 8 -c 8 -t set"]
    # Both settings are the defaults.
    for setting in [["--timeout", "0"], ["--databases", "16"]]:
        options += ["--vs", shlex.join(redis + setting)]
    tries = [measure("compare", options, redis)["results"][1:] for _ in range(20)]
    lines = []
    for metric in ["CPU per request", "throughput"]:
        found = [[row["metrics"][metric] for row in rows] for rows in tries]
        widths = [half_width(row["gain"]) for rows in found for row in rows]
        wrong = sum(any(row["verdict"] in VERDICTS for row in rows) for rows in found)
        lines.append([metric, f"±{statistics.median(widths):.1%}", f"±{max(widths):.1%}", f"{wrong} of 20"])
    return table(["Three identical redis servers", "Median interval", "Widest", "False verdicts"], lines)


def costlier_server() -> str:
    """tests/programs/server.cpp under wrk, beside a copy that spins for a share of its own CPU time."""
    options = [
        "--side-by-side",
        "--load",
        f"wrk -t1 -c4 -d1s {URL}",
        "--vs",
        shlex.join([*SERVER, "extra=5"]),
    ]
    rows, seconds = [], []
    for _ in range(10):
        started = time.monotonic()
        rows.append(measure("compare", options, SERVER)["results"][1])
        seconds.append(time.monotonic() - started)
    costs = [1 / row["speedup"]["estimate"] - 1 for row in rows]
    return table(
        ["A server built to spend 5% more CPU", "Measured"],
        [
            ["Called slower", f"{sum(row['verdict'] == 'slower' for row in rows)} of 10"],
            ["Extra CPU that was found", f"{min(costs):.1%} to {max(costs):.1%}"],
            ["Time taken", f"{min(seconds):.0f} to {max(seconds):.0f} s"],
        ],
    )


def soak() -> str:
    """The server has 16 threads, which take turns to build and free 8 MiB of small blocks."""
    options = ["--goal", "memory", "--load", f"ab -q -k -n 4000 -c 16 {URL}"]
    lines = []
    for words in [["compare", "--soak", "30s"], ["tune", "--soak", "15s", "--budget", "90s"]]:
        result = measure(words[0], words[1:] + options, [*SERVER, "burst=8"])
        choice = next(row for row in result["results"] if row["name"] == result["recommended"])
        levels = [mib(row["memory"]["level_bytes"]) for row in [choice, result["results"][0]]]
        lines.append([f"`{' '.join(words)}`", f"`{choice['name']}`", *levels])
    return table(["A server that fragments glibc's arenas", "Chose", "Its level", "Stock's level"], lines)
