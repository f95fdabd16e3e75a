"""Whether the default advice is safe to follow."""
import math
import random
import statistics
import subprocess
import time
from pathlib import Path
from typing import Callable

from harness import (
    PARCEL_QUERY,
    SCRATCH,
    WORKLOADS,
    Command,
    generated,
    measure,
    parcels,
    show_speedup,
    speedup,
    swapped,
    table,
    words,
    workload,
)

# Student's factor for 95%, by the number of rounds.
STUDENT = {5: 2.776, 12: 2.201}


def write_formula(path: Path) -> None:
    lines = [f"(declare-const x{index} (_ BitVec 32))" for index in range(12)]
    lines += [
        f"(assert (= x{index + 2} (bvadd (bvmul x{index} x{index + 1}) #x0000002b)))" for index in range(10)
    ]
    path.write_text("\n".join([*lines, "(apply (then simplify bit-blast tseitin-cnf) :print false)"]))


def write_graph(path: Path) -> None:
    dice = random.Random(1)
    edges = [
        f"n{dice.randrange(max(node - 40, 0), node)} -> n{node}" for node in range(1, 350) for _ in range(2)
    ]
    path.write_text("digraph {\n" + "\n".join(edges) + "\n}\n")


def write_doxyfile(path: Path) -> None:
    path.write_text(
        f"INPUT = {WORKLOADS.parent.parent / 'launcher' / 'measure'}\nOUTPUT_DIRECTORY = doxygen\nEXTRACT_ALL = YES\n"
        "QUIET = YES\nWARNINGS = NO\nGENERATE_LATEX = NO\nHAVE_DOT = NO\nSOURCE_BROWSER = YES\n"
    )


# The last four are in no other benchmark.
JOBS: dict[str, Callable[[], Command]] = {
    "jq": lambda: workload("jq"),
    "perl": lambda: workload("perl"),
    "xmllint": lambda: workload("xmllint"),
    "sassc": lambda: workload("sassc"),
    "z3": lambda: ["z3", generated("formula.smt2", write_formula)],
    "doxygen": lambda: ["doxygen", generated("Doxyfile", write_doxyfile)],
    "xz": lambda: ["xz", "-9", "-c", words(0.25)],
    "dot": lambda: ["dot", "-Tsvg", generated("graph.dot", write_graph)],
}


def stopwatch(command: Command, rest: float) -> float:
    """With no rest, the run follows one of its own."""
    if rest == 0:
        subprocess.run(command, stdout=subprocess.DEVNULL, cwd=SCRATCH, check=True)
    time.sleep(rest)
    started = time.perf_counter()
    subprocess.run(command, stdout=subprocess.DEVNULL, cwd=SCRATCH, check=True)
    return time.perf_counter() - started


def gains_over(rivals: list[str], spec: str, command: Command, rest: float, rounds: int) -> list[str]:
    times: dict[str, list[float]] = {name: [] for name in [spec, *rivals]}
    for _ in range(rounds):
        for name in random.sample(list(times), len(times)):
            times[name].append(stopwatch(swapped(name, command), rest))
    cells = []
    for rival in rivals:
        logs = [math.log(theirs / ours) for theirs, ours in zip(times[rival], times[spec])]
        mean, margin = statistics.mean(logs), STUDENT[rounds] * statistics.stdev(logs) / math.sqrt(rounds)
        cells.append(f"{math.exp(mean):.2f} ({math.exp(mean - margin):.2f}-{math.exp(mean + margin):.2f})")
    return cells


def rested() -> str:
    """The default recommendation, timed again by a stopwatch: 12 rounds back to back, and 5 after 5 s of rest."""
    rows = []
    for name, make in JOBS.items():
        spec = measure("compare", [], command := make())["recommended"]
        plain = spec.replace("+thp", "").replace("glibc", "stock")
        rivals = list(dict.fromkeys(rival for rival in ["stock", plain] if rival != spec))
        figures = [
            "; ".join(gains_over(rivals, spec, command, rest, rounds)) if rivals else ""
            for rest, rounds in [(0, 12), (5, 5)]
        ]
        rows.append([name, f"`{spec}`", *figures])
        print(rows[-1], flush=True)
    return table(["Program", "Recommended", "Back to back", "After a rest"], rows)


def steady_advice() -> str:
    """Five default comparisons of each server, and then a long one of all that they recommended."""
    load = ["--side-by-side", "--load", "wrk -t1 -c4 -d1s --latency http://127.0.0.1:{port}/"]
    servers = {
        "puma": ["puma", "-q", "-t", "4:4", "-b", "tcp://127.0.0.1:{port}", str(WORKLOADS / "app.ru")],
        "php": ["php", "-q", "-S", "127.0.0.1:{port}", str(WORKLOADS / "page.php")],
    }
    rows = []
    for name, server in servers.items():
        results = [measure("compare", load, server) for _ in range(5)]
        specs = [result["recommended"] for result in results]
        accused = sum(
            row["verdict"] in ["failed", "output-differs"] for result in results for row in result["results"]
        )
        apart = "all the same"
        if len(set(specs)) > 1:
            others = ",".join(set(specs) - {"stock"})
            long_run = measure("compare", [*load, "-r", 30, "-b", others], server)["results"]
            gains = [speedup(row) for row in long_run if row["name"] in specs]
            each = ", ".join(f"`{row['name']}` {show_speedup(row)}" for row in long_run[1:])
            apart = f"{max(gains) / min(gains) - 1:.1%}: {each}"
        rows.append([name, ", ".join(f"`{spec}` {specs.count(spec)}" for spec in set(specs)), apart, accused])
        print(rows[-1], flush=True)
    return table(["Server", "Recommended", "Apart, in 30 starts", "Backends accused"], rows)


def demo() -> str:
    """The comparison of scripts/demo, ten times."""
    gains: dict[str, list[float]] = {}
    longest = 0.0
    for _ in range(10):
        command, started = ["jq", PARCEL_QUERY, parcels(25)], time.monotonic()
        result = measure("compare", [], command)
        longest = max(longest, time.monotonic() - started)
        row = next(row for row in result["results"] if row["name"] == result["recommended"])
        gains.setdefault(row["name"], []).append(speedup(row))
    return table(
        ["Recommended", "Times, of 10", "Gain", "Longest of the 10"],
        [
            [f"`{spec}`", len(each), f"{min(each):.2f} to {max(each):.2f}", f"{longest:.0f} s"]
            for spec, each in gains.items()
        ],
    )
