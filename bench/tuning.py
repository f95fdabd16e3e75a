"""How good tune's answers are."""
import shlex
import statistics
import sys
from dataclasses import dataclass

from harness import (
    CORPUS,
    NEWCOMERS,
    Json,
    against,
    clear_effects,
    compare_specs,
    geometric_mean,
    measure,
    mib,
    settings,
    show_speedup,
    speedup,
    swapped,
    table,
    workload,
)

USUAL = ["glibc+thp", "tcmalloc", "jemalloc", "jemalloc+thp", "mimalloc", "mimalloc+thp"]


@dataclass
class Trial:
    name: str
    answer: str
    reported: Json
    again: dict[str, Json]
    best: str
    duel: Json

    def lead(self) -> float:
        return speedup(self.again[self.answer]) / speedup(self.again[self.best])

    def overlaps(self) -> bool:
        first, second = self.reported["speedup"], self.again[self.answer]["speedup"]
        return bool(first["low"] <= second["high"] and second["low"] <= first["high"])


def try_tuning(name: str) -> Trial:
    command = workload(name, 0.25 if settings.quick else 0.75 if name != "frames" else 1)
    # The duels run back to back, so tune is told that the command does.
    tuned = measure("tune", ["--budget", 10 if settings.quick else 60, "--rest", 0], command)
    answer = tuned["recommended"]
    again = {row["name"]: row for row in compare_specs(command, [*USUAL, answer], 16)["results"]}
    best = max(["stock", *USUAL], key=lambda spec: speedup(again[spec]))
    # The best of seven noisy figures reads high. Fresh rounds of just those two do not, and give an interval.
    duel = (
        again["stock"]
        if answer == best
        else against(swapped(best, command), [swapped(answer, command)], 20)[0]
    )
    reported = next(row for row in tuned["results"] if row["name"] == answer)
    return Trial(name, answer, reported, again, best, duel)


def usual_table(trials: list[Trial]) -> str:
    rows = []
    for trial in trials:
        usual = [trial.again[spec] for spec in USUAL]
        width = statistics.median(row["speedup"]["high"] / speedup(row) - 1 for row in usual)
        memory = mib(trial.again["stock"]["memory"]["peak_bytes"])
        rows.append([trial.name, *(f"{speedup(row):.2f}" for row in usual), f"±{width:.0%}", memory])
    return table(["Speedup", *USUAL, "Median interval", "Stock's memory"], rows)


def tuning_table(trials: list[Trial]) -> str:
    rows = [
        [
            trial.name,
            f"`{trial.answer}`",
            show_speedup(trial.reported),
            show_speedup(trial.again[trial.answer]),
            f"`{trial.best}`",
            f"{trial.lead():.3f}",
            "the same spec" if trial.answer == trial.best else show_speedup(trial.duel),
        ]
        for trial in trials
    ]
    overlaps = f"{sum(trial.overlaps() for trial in trials)} of {len(trials)} overlap"
    for label, group, remark in [
        ("All", trials, overlaps),
        ("Without frames", [trial for trial in trials if trial.name != "frames"], ""),
    ]:
        lead = geometric_mean([trial.lead() for trial in group])
        duel = geometric_mean([speedup(trial.duel) for trial in group])
        rows.append([label, "", remark, "", "Geometric mean", f"**{lead:.3f}**", f"**{duel:.3f}**"])
    header = ["Workload", "`tune` chose", "It reported", "Measured again", "Best usual setting"]
    return table([*header, "Lead", "Lead, head to head"], rows)


def corpus() -> str:
    trials = [try_tuning(name) for name in (["lua"] if settings.quick else CORPUS + NEWCOMERS)]
    print(usual_table(trials), file=sys.stderr)
    return tuning_table(trials)


def prefault() -> str:
    rows, costs, extra_bytes = {}, [], []
    for name in ["jq"] if settings.quick else CORPUS + NEWCOMERS:
        command = workload(name)
        options = ["-r", settings.rounds(16), "--vs", shlex.join(swapped("mimalloc+prefault", command))]
        plain, helped = measure("compare", options, swapped("mimalloc+thp", command))["results"]
        rows[name] = helped
        costs.append((helped["user"] + helped["system"]) / (plain["user"] + plain["system"]))
        extra_bytes.append(helped["memory"]["peak_bytes"] - plain["memory"]["peak_bytes"])
    worst = [
        "Its highest costs",
        f"{max(costs):.2f} times the CPU time, and {mib(max(extra_bytes))} more memory",
    ]
    return table(["`+prefault` on `mimalloc+thp`", "Speedup"], [*clear_effects(rows), worst])
