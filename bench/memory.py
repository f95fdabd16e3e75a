"""Giving memory back, and keeping it."""
import re

from harness import (
    BUILD,
    Json,
    capture,
    compare_specs,
    measure,
    mib,
    settings,
    show_speedup,
    swapped,
    table,
    workload,
)

BACKENDS = ["glibc", "tcmalloc", "jemalloc", "mimalloc"]
BURST = str(BUILD / "bench" / "burst")


def held_after_idling(spec: str, megabytes: int = 640, seconds: float = 3) -> str:
    live, resident = re.findall(r"\d+", capture(swapped(spec, [BURST, str(megabytes), str(seconds)])).stderr)[
        -2:
    ]
    return f"{resident} MiB" + (f" ({live} live)" if spec == "glibc" else "")


def burst() -> str:
    rows = [
        [backend, *(held_after_idling(backend + modifier) for modifier in ["", "+lean", "+trim=1"])]
        for backend in BACKENDS[: 1 if settings.quick else None]
    ]
    busy = [BURST, "640", "1.2", "15"]
    stock, trimmed = compare_specs(busy, ["glibc+trim=1"], 40)["results"]
    cpu = [row["user"] + row["system"] for row in [stock, trimmed]]
    rows.append(["glibc's CPU time, with work in the burst", f"{cpu[0]:.2f} s", "", f"{cpu[1]:.2f} s"])
    return table(["After 3 s of idling", "Plain", "`+lean`", "`+trim=1`"], rows)


def frames() -> str:
    rows = compare_specs(workload("frames", 4), [backend + "+keep" for backend in BACKENDS], 4)["results"][1:]
    return table(
        ["Ring of 48 MiB frames", "Speedup", "Peak memory"],
        [[f"`{row['name']}`", show_speedup(row), mib(row["memory"]["peak_bytes"])] for row in rows],
    )


def memory_goals() -> str:
    def chosen(result: Json) -> Json:
        row: Json = next(row for row in result["results"] if row["name"] == result["recommended"])
        return row

    lean = measure("tune", ["--goal", "memory", "--budget", 60], [BURST, "160", "1.5"])
    capped = measure("tune", ["--max-memory", "+10%", "--budget", 30], workload("lua", 0.5))
    return table(
        ["`tune`", "Chose", "Stock", "Its choice"],
        [
            [
                "`--goal memory` on a 160 MiB burst: held after idling",
                f"`{lean['recommended']}`",
                held_after_idling("stock", 160, 1.5),
                held_after_idling(lean["recommended"], 160, 1.5),
            ],
            [
                "`--max-memory +10%` on lua: the highest peak",
                f"`{capped['recommended']}`",
                mib(max(capped["results"][0]["memory_usage_byte"])),
                mib(max(chosen(capped)["memory_usage_byte"])),
            ],
        ],
    )
