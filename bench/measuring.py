"""How well compare and tune measure."""
import json
import math
import shlex
import statistics

from harness import (
    CORPUS,
    SCRATCH,
    Json,
    capture,
    compare_specs,
    geometric_mean,
    measure,
    mib,
    settings,
    show_speedup,
    speedup,
    table,
    workload,
)

USUAL = ["glibc+thp", "tcmalloc", "jemalloc", "jemalloc+thp", "mimalloc", "mimalloc+thp"]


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
        ["sqlite3's Fibonacci", "Measured", "Target"],
        [
            [
                "3% more iterations",
                f"{row['verdict']} by {1 / speedup(row) - 1:.1%}, in {seconds:.0f} s of runs",
                "slower by 2 to 4%, within 30 s",
            ],
            [f"Against itself for {budget / 2:g} s: our 95% interval", f"±{ours:.2%}", ""],
            [
                "The 95% interval that hyperfine's runs give in that time",
                f"±{theirs:.2%}, {theirs / ours:.1f} times as wide; it found {pair[0]['mean'] / pair[1]['mean']:.3f}",
                "5 times",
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


def overlap(first: Json, second: Json) -> bool:
    return bool(first["low"] <= second["high"] and second["low"] <= first["high"])


def corpus() -> str:
    """Tunes each workload, then measures the answer again beside the usual settings."""
    speedups, tunings, leads, overlaps = [], [], [], []
    for name in ["lua"] if settings.quick else CORPUS:
        command = workload(name, 0.75 if name != "frames" else 1)
        tuned = measure("tune", ["--budget", 20 if settings.quick else 60], command)
        answer = tuned["recommended"]
        again = {row["name"]: row for row in compare_specs(command, [*USUAL, answer], 16)["results"]}
        best = max(["stock", *USUAL], key=lambda spec: speedup(again[spec]))
        reported = next(row for row in tuned["results"] if row["name"] == answer)
        leads.append(speedup(again[answer]) / speedup(again[best]))
        overlaps.append(overlap(reported["speedup"], again[answer]["speedup"]))
        speedups.append(
            [
                name,
                *(f"{speedup(again[spec]):.2f}" for spec in USUAL),
                f"±{statistics.median(again[s]['speedup']['high'] / speedup(again[s]) - 1 for s in USUAL):.0%}",
                mib(again["stock"]["memory"]["peak_bytes"]),
            ]
        )
        tunings.append(
            [
                name,
                f"`{answer}`",
                show_speedup(reported),
                show_speedup(again[answer]),
                f"`{best}`",
                f"{leads[-1]:.2f}",
            ]
        )
    tunings.append(
        [
            "All",
            "",
            f"{sum(overlaps)} of {len(overlaps)} overlap; target 9 in 10",
            "",
            "",
            f"**{geometric_mean(leads):.3f}**, the geometric mean; target 1.05",
        ]
    )
    return (
        table(["Speedup", *USUAL, "Median interval", "Stock's memory"], speedups)
        + "\n"
        + table(
            [
                "Workload",
                "`tune` chose",
                "It reported",
                "Measured again",
                "Best usual setting",
                "Lead; at least 0.98",
            ],
            tunings,
        )
    )
