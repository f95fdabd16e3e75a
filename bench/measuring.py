"""How well compare measures."""
import json
import math
import shlex
import time

from harness import (
    PARCEL_QUERY,
    SCRATCH,
    capture,
    compare_specs,
    measure,
    parcels,
    settings,
    show_speedup,
    speedup,
    table,
    workload,
)


def deciding() -> str:
    """The command of scripts/demo, with the default budget. Its gain is from huge pages, so the host matters."""

    def one(label: str, options: list[object], command: list[str]) -> list[object]:
        started = time.monotonic()
        result = measure("compare", options, command)
        seconds = time.monotonic() - started
        row = next(row for row in result["results"] if row["name"] == result["recommended"])
        width = math.log(row["speedup"]["high"] / row["speedup"]["low"]) / 2
        return [
            label,
            f"`{row['name']}`",
            show_speedup(row),
            f"±{width:.1%}",
            row["rounds"],
            f"{seconds:.0f} s",
        ]

    rows = [
        one(f"The demo's jq, try {index + 1}", [], ["jq", PARCEL_QUERY, parcels(25)]) for index in range(10)
    ]
    long_job = workload("lua", 1)
    long_job[-1] = str(
        round(int(long_job[-1]) * 10 / compare_specs(long_job, ["glibc"], 2)["results"][0]["median"])
    )
    rows.append(one("lua for about 10 s, with `--budget 2m`", ["--budget", "2m"], long_job))
    return table(["`compare`", "Recommended", "Speedup", "Interval", "Fresh rounds", "Took"], rows)


def resolution() -> str:
    budget = 10 if settings.quick else 30
    command = workload("sqlite3", 0.5)
    slower = measure("compare", ["--budget", budget, "--vs", shlex.join(workload("sqlite3", 0.515))], command)
    row = slower["results"][1]
    seconds = sum(sum(result["times"]) for result in slower["results"])
    # A precision that cannot be reached makes it use the whole budget, as hyperfine will.
    same = measure(
        "compare", ["--budget", budget / 2, "--precision", "0.001%", "--vs", shlex.join(command)], command
    )
    ours = math.log(same["results"][1]["speedup"]["high"] / same["results"][1]["speedup"]["low"]) / 2
    runs = max(2, round(budget / 4 / same["results"][0]["mean"]))
    capture(
        ["hyperfine", "-N", "-r", str(runs), "--export-json", "hyperfine.json", *[shlex.join(command)] * 2]
    )
    pair = json.loads((SCRATCH / "hyperfine.json").read_text())["results"]
    theirs = 1.96 * math.sqrt(sum((result["stddev"] / result["mean"]) ** 2 for result in pair) / runs)
    return table(
        ["sqlite3's Fibonacci", "Measured"],
        [
            [
                "3% more iterations",
                f"{row['verdict']} by {1 / speedup(row) - 1:.1%}, in {seconds:.0f} s of runs",
            ],
            [
                f"Against itself for {budget / 2:g} s: our interval",
                f"±{ours:.2%}, {same['results'][1]['verdict']}",
            ],
            [
                "The 95% interval that hyperfine's runs give in that time",
                f"±{theirs:.2%}, {theirs / ours:.1f} times as wide; it found {pair[0]['mean'] / pair[1]['mean']:.3f}",
            ],
        ],
    )


def bias() -> str:
    rows = []
    for name in ["gawk", "lua"] if settings.quick else ["gawk", "perl", "lua", "mesh"]:
        command = workload(name, 0.5)
        cells = [
            show_speedup(compare_specs(command, ["mimalloc"], 30, "--schedule", "sequential")["results"][1])
        ]
        for length in ["2ms", "10ms", "50ms"]:
            result = compare_specs(command, ["mimalloc"], 8, "--schedule", "lockstep", "--slice", length)
            cells.append(
                show_speedup(result["results"][1])
                + ("" if result["schedule"] == "lockstep" else ", fell back")
            )
        rows.append([name, *cells])
    return table(
        ["mimalloc's speedup", "Sequential, 30 rounds", "2 ms slices, 8 rounds", "10 ms", "50 ms"], rows
    )


def pauses() -> str:
    command = workload("jq", 0.75)
    others = ["glibc+thp", "tcmalloc", "jemalloc", "jemalloc+thp", "mimalloc"]
    rows = {
        "Beside stock alone": compare_specs(command, ["mimalloc+thp"], 16),
        "Beside stock and five others": compare_specs(command, ["mimalloc+thp", *others], 16),
        "Each run after 5 s of rest": compare_specs(
            command, ["mimalloc+thp"], 10, "--prepare", "sleep 5", "--rest", 0
        ),
    }
    return table(
        ["jq on `mimalloc+thp`", "Speedup", "System time"],
        [
            [name, show_speedup(result["results"][1]), f"{result['results'][1]['system'] * 1e3:.0f} ms"]
            for name, result in rows.items()
        ],
    )
