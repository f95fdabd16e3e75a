"""Giving memory back, keeping it, and two real servers."""
import os
import re
import shutil
import tempfile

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
    return (
        table(
            ["Resident after 3 s of idling", "Plain", "`+lean`", "`+trim=1`"],
            rows,
        )
        + f"\nMean CPU time with work in the burst: {cpu[0]:.2f} s on stock and {cpu[1]:.2f} s on `glibc+trim=1`, "
        f"which is {cpu[1] / cpu[0] - 1:+.1%}.\n"
    )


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


def server_rows(name: str, result: Json) -> list[list[str]]:
    rows = []
    for row in result["results"]:
        if not row["times"]:
            raise SystemExit(f"{name} on {row['name']}: {row['note']}")
        metric = next(iter(row["metrics"]))
        rows.append(
            [
                f"{name}, {metric}",
                f"`{row['name']}`",
                show_speedup(row),
                row["verdict"],
                f"{row['user'] + row['system']:.2f} s",
                mib(row["memory"]["held_bytes"]),
            ]
        )
    return rows


def servers() -> str:
    specs = ["jemalloc", "mimalloc"]
    # Neither server will run as root.
    as_user = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"] if os.geteuid() == 0 else []
    with tempfile.TemporaryDirectory() as data:
        if as_user:
            shutil.chown(data, 65534)
        capture([*as_user, "initdb", "--no-sync", "--auth=trust", "--username=bench", data], cwd=data)
        client = "pgbench -h 127.0.0.1 -p 18574 -U bench postgres"
        postgres = compare_specs(
            [*as_user, "postgres", "-D", data, "-p", "18574", "-h", "127.0.0.1", "-k", "", "-F"],
            specs,
            5,
            "--ready",
            "log:ready to accept",
            "--stop-signal",
            "INT",
            "--metric",
            "tps:higher:tps = ([0-9.]+)",
            "--load",
            f"{client} -i -q && {client} -S -c 4 -T 1",
        )
    memcached = compare_specs(
        [*as_user, "memcached", "-l", "127.0.0.1", "-p", "18575", "-t", "4"],
        specs,
        5,
        "--ready",
        "tcp:18575",
        "--load",
        "memcslap -s 127.0.0.1:18575 -t set -c 4 -e 10000",
    )
    return table(
        ["Server, and what is compared", "Variant", "Gain", "Verdict", "Server CPU", "Held"],
        server_rows("PostgreSQL", postgres) + server_rows("memcached", memcached),
    )
