"""What every benchmark needs: the corpus, and allocswap's own measurements."""
import json
import math
import os
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, Iterable, Sequence, Union

import inputs

SOURCE = Path(__file__).resolve().parent.parent
BUILD = SOURCE / os.environ.get("BUILD_DIR", "build")
SCRATCH = BUILD / "bench-data"
WORKLOADS = SOURCE / "bench" / "workloads"
PROGRAMS = BUILD / "tests" / "programs"
ALLOCSWAP = str(BUILD / "allocswap")
PARCEL_QUERY = ".features[] | select(.properties.TotalNetValue < 193000) | .properties.SitusCity"
CORPUS = ["jq", "xmllint", "gawk", "perl", "lua", "clang", "sqlite3", "mesh", "frames"]
# These were chosen before anything was measured on them. The first is threaded C++, and the second is Rust.
NEWCOMERS = ["osmium", "rsvg", "sassc"]

Command = list[str]
Json = dict[str, Any]


@dataclass
class Settings:
    quick: bool = False
    megabytes: int = 500
    files: int = 13_000

    def rounds(self, full: int) -> int:
        return min(full, 3) if self.quick else full


settings = Settings()


def generated(name: str, write: Callable[[Path], object]) -> str:
    """The path of an input, which is made once."""
    path = SCRATCH / name
    if not path.exists():
        write(partial := path.with_name("partial"))
        partial.rename(path)
    return str(path)


def parcels(megabytes: float) -> str:
    return generated(f"parcels-{megabytes:g}.json", lambda path: inputs.write_parcels(path, megabytes))


def words(scale: float) -> str:
    return generated(f"words-{scale:g}.txt", lambda path: inputs.write_words(path, int(32_000 * scale)))


def fibonacci(steps: float) -> str:
    return (
        "WITH RECURSIVE fib(n, a, b) AS (SELECT 1, 0, 1 UNION ALL SELECT n + 1, b, (a + b) % 1000000007 "
        f"FROM fib WHERE n < {int(steps)}) SELECT max(n), max(a) FROM fib;"
    )


def workload(name: str, scale: float = 1) -> Command:
    """At scale 1, each takes about half a second."""
    headers = "".join(f"#include <{header}>\n" for header in ["map", "iostream", "functional", "algorithm"])
    commands: dict[str, Callable[[], Command]] = {
        "jq": lambda: ["jq", PARCEL_QUERY, parcels(16 * scale)],
        "xmllint": lambda: [
            "xmllint",
            "--xpath",
            "count(//item[price < 100])",
            generated("items.xml", lambda path: inputs.write_catalogue(path, 200_000)),
        ],
        "gawk": lambda: ["gawk", "-f", str(WORKLOADS / "pairs.awk"), words(scale)],
        "perl": lambda: ["perl", str(WORKLOADS / "index.pl"), words(scale * 1.25)],
        "lua": lambda: ["lua5.4", str(WORKLOADS / "trees.lua"), str(int(18 * scale))],
        "clang": lambda: [
            "clang++",
            "-std=c++20",
            "-fsyntax-only",
            generated("headers.cpp", lambda path: path.write_text(headers)),
        ],
        "sqlite3": lambda: ["sqlite3", ":memory:", fibonacci(2e6 * scale)],
        "mesh": lambda: [str(BUILD / "bench" / "mesh"), str(int(40 * scale))],
        "frames": lambda: [str(BUILD / "bench" / "frames"), str(int(16 * scale))],
        "osmium": lambda: [
            "osmium",
            "sort",
            "--output-format=opl",
            generated(f"nodes-{scale:g}.opl", lambda path: inputs.write_map(path, int(300_000 * scale))),
        ],
        "rsvg": lambda: [
            "rsvg-convert",
            generated(f"shapes-{scale:g}.svg", lambda path: inputs.write_drawing(path, int(10_000 * scale))),
        ],
        "sassc": lambda: [
            "sassc",
            generated(f"rules-{scale:g}.scss", lambda path: inputs.write_styles(path, int(10_000 * scale))),
        ],
    }
    return commands[name]()


def capture(command: Sequence[str], cwd: Union[Path, str] = SCRATCH) -> "subprocess.CompletedProcess[str]":
    done = subprocess.run(
        command, capture_output=True, text=True, errors="replace", stdin=subprocess.DEVNULL, cwd=cwd
    )
    if done.returncode != 0:
        raise SystemExit(f"failed: {shlex.join(command)}\n{done.stderr[-2000:]}")
    return done


def measure(subcommand: str, options: Sequence[object], command: Command) -> Json:
    capture([ALLOCSWAP, subcommand, "--export-json", "result.json", *map(str, options), "--", *command])
    result: Json = json.loads((SCRATCH / "result.json").read_text())
    return result


def compare_specs(command: Command, specs: Iterable[str], rounds: int, *options: object) -> Json:
    return measure("compare", ["-r", settings.rounds(rounds), "-b", ",".join(specs), *options], command)


def against(
    baseline: Command, others: Iterable[Command], rounds: int, schedule: str = "lockstep"
) -> list[Json]:
    """The row of each other command."""
    options: list[object] = ["-r", settings.rounds(rounds), "--schedule", schedule]
    for other in others:
        options += ["--vs", shlex.join(other)]
    result = measure("compare", options, baseline)
    if result["schedule"] != schedule:
        print(f"Not {schedule}: {result['schedule_reason']}", file=sys.stderr)
    rows: list[Json] = result["results"][1:]
    return rows


def against_under_shell(baseline: Command, others: Iterable[Command], rounds: int) -> list[Json]:
    """A launcher that leads its process group keeps a process outside it, and that would end lockstep."""
    shell = ["sh", "-c", '"$@"; exit', "sh"]
    return against(shell + baseline, [shell + other for other in others], rounds)


def swapped(spec: str, command: Command, *options: str) -> Command:
    return [ALLOCSWAP, *options, "--backend", spec, "--", *command]


def speedup(row: Json) -> float:
    return float(row["speedup"]["estimate"])


def show_speedup(row: Json) -> str:
    ratio = row["speedup"]
    return (
        f"{ratio['estimate']:.2f} ({ratio['low']:.2f}-{ratio['high']:.2f})" if ratio else str(row["verdict"])
    )


def show_cost(row: Json) -> str:
    ratio = row["speedup"]
    return f"{1 / ratio['estimate']:.3f} ({1 / ratio['high']:.2f}-{1 / ratio['low']:.2f})"


def clear_effects(rows: dict[str, Json]) -> list[list[str]]:
    """A line for each program whose interval leaves out 1, and one line for all the others."""
    unclear = [name for name, row in rows.items() if row["speedup"]["low"] <= 1 <= row["speedup"]["high"]]
    lines = [[name, show_speedup(row)] for name, row in rows.items() if name not in unclear]
    if gains := [speedup(rows[name]) for name in unclear]:
        lines.append([", ".join(unclear), f"{min(gains):.2f} to {max(gains):.2f}, with no effect shown"])
    return lines


def geometric_mean(values: Sequence[float]) -> float:
    return float(math.prod(values) ** (1 / len(values)))


def mib(size: float) -> str:
    return f"{size / 2**20:.0f} MiB"


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "".join("| " + " | ".join(map(str, line)) + " |\n" for line in lines)
