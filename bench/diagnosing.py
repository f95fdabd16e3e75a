"""Whether the verdicts on memory are right, and the gate."""
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Sequence

from harness import ALLOCSWAP, CORPUS, PROGRAMS, SCRATCH, Command, Json, capture, settings, table, workload
from profiling import compiler, outside_corpus

BACKENDS = ["glibc", "tcmalloc", "jemalloc", "mimalloc"]
PARTS = ["live_bytes", "allocator_bytes", "outside_malloc_bytes", "file_bytes"]
GROWTH = str(PROGRAMS / "growth")
LEAK, HELD, MAPPING = ("leak", "keep_session"), ("growing", "keep_session"), ("outside-malloc", "map_segment")

# Each finding that must be there, as its kind and some of its words, and the other kinds that may be.
CAUSES: dict[str, tuple[list[tuple[str, str]], list[str]]] = {
    "steady-leak": ([LEAK], []),
    "slow-leak": ([LEAK], []),
    "late-leak": ([LEAK], []),
    "freed-at-exit": ([HELD], []),
    "leak-then-idle": ([LEAK], []),
    "forking-server": ([LEAK], []),
    "leak-in-steps": ([LEAK], ["growing"]),
    "parent-frees": ([], []),
    "bounded-cache": ([], []),
    "filling-cache": ([], ["growing"]),
    "sawtooth": ([], ["held-memory"]),
    "steady": ([], []),
    "batch-job": ([("finished", "load_table")], []),
    "fragmentation": ([("held-memory", "")], []),
    "burst": ([], ["held-memory"]),
    "mmap-leak": ([MAPPING], []),
    "mremap-growth": ([("outside-malloc", "grow_segment")], []),
    "thread-leak": ([("outside-malloc", "thread stacks")], ["growing"]),
    "file-mapping": ([("file-pages", "")], []),
    "two-causes": ([LEAK, MAPPING], []),
}


def diagnosed(name: str, command: Command, backend: str = "stock") -> tuple[Json, str]:
    """The report, and the program's output."""
    output = capture([ALLOCSWAP, "profile", "-b", backend, "-o", name, "--", *command]).stdout
    return json.loads(capture([ALLOCSWAP, "report", name, "--format", "json"]).stdout), output


def is_right(scenario: str, report: Json) -> bool:
    wanted, allowed = CAUSES[scenario]
    if scenario == "burst" and report["memory"]["resident_bytes"] > 50 << 20:
        wanted = [("held-memory", "")]  # Some allocators give it back by themselves.
    found = [finding for finding in report["findings"] if "site" in finding]
    return (
        report["verdict"] != "unknown"
        and all(any(f["kind"] == kind and words in f["evidence"] for f in found) for kind, words in wanted)
        and all(f["kind"] in allowed + [kind for kind, _ in wanted] for f in found)
    )


def errors_of(report: Json, output: str, control: Json) -> tuple[float, float]:
    """Of the parts' sum against the kernel's figure, and of the worst part against the program's own."""
    memory = report["memory"]
    if None in memory.values():
        return 1, 1
    seconds = next(m["seconds"] for m in reversed(report["memory_timeline"]) if memory.items() <= m.items())
    resident = min(report["timeline"], key=lambda point: float(abs(point["seconds"] - seconds)))["rss_bytes"]
    parts = [
        abs((memory[part] - control[part]) / int(truth) - 1)
        for part, truth in zip(PARTS, output.split())
        if int(truth) > 0
    ]
    return abs(sum(memory[part] for part in PARTS) / resident - 1), max(parts, default=0)


def verdicts() -> str:
    runs = settings.rounds(20)
    # What every program has: its libraries, and the allocator's own tables.
    controls = {b: diagnosed("control", [GROWTH, "idle", "30"], b)[0]["memory"] for b in BACKENDS}

    def judge(job: tuple[str, str, int]) -> tuple[bool, float, float]:
        scenario, backend, run = job
        name = f"{scenario}-{backend}-{run}.profile"
        report, output = diagnosed(name, [GROWTH, scenario], backend)
        result = is_right(scenario, report), *errors_of(report, output, controls[backend])
        if result[0] and max(2 * result[1], result[2]) < 0.1:
            (SCRATCH / name).unlink()
        return result

    results: list[tuple[bool, float, float]] = []
    for scenario in CAUSES:
        # These programs mostly wait, so several run at once. A batch job needs a processor.
        with ThreadPoolExecutor(2 if scenario == "batch-job" else 6) as pool:
            found = list(pool.map(judge, [(scenario, b, run) for b in BACKENDS for run in range(runs)]))
        print(f"{scenario}: {sum(right for right, _, _ in found)} of {len(found)}", file=sys.stderr)
        results += found
    rights, of_sum, of_part = zip(*results)
    return table(
        [f"{len(CAUSES)} programs, {runs} times on each allocator", "Measured"],
        [
            ["Right verdicts", f"{sum(rights):,} of {len(rights):,}"],
            ["Worst error of the sum of the parts, against the kernel's figure", f"{max(of_sum):.1%}"],
            ["Worst error of one part, against the program's own figure", f"{max(of_part):.1%}"],
        ],
    )


def false_leaks() -> str:
    """None of these programs leaks. Each runs once on each allocator."""
    commands = {name: workload(name, 3) for name in CORPUS} | {"g++": compiler("g++")} | outside_corpus()
    found: dict[str, list[str]] = {}
    for name, command in commands.items():
        for backend in BACKENDS:
            report = diagnosed("bench.profile", command, backend)[0]
            leaks = any(finding["kind"] == "leak" for finding in report["findings"])
            found.setdefault("leak" if leaks else report["verdict"], []).append(name)
    return table(
        ["Verdict on batch jobs", "Runs", "Programs"],
        [
            [f"`{kind}`", len(found.get(kind, [])), ", ".join(dict.fromkeys(found.get(kind, [])))]
            for kind in dict.fromkeys(["leak", *found])
        ],
    )


def gate() -> str:
    """Each try of --fail-above makes both profiles afresh."""

    def failures(base: Command, newer: Command, metrics: Sequence[str]) -> int:
        limits = [f"--fail-above={metric}=+10%" for metric in metrics]
        count = 0
        for _ in range(settings.rounds(20)):
            for name, command in [("base", base), ("newer", newer)]:
                capture([ALLOCSWAP, "profile", "-o", name, "--", *command])
            line = [ALLOCSWAP, "report", "newer", "--diff", "base", *limits]
            count += subprocess.run(line, cwd=SCRATCH, capture_output=True).returncode == 1
        return count

    # 15 MiB, and 100 KiB for each unit.
    pairs = {"A known heap": ([GROWTH, "fixed-work", "50"], [GROWTH, "fixed-work", "91"])}
    pairs["jq, on a fifth more input"] = workload("jq", 0.5), workload("jq", 0.6)
    every_metric = ["allocations", "bytes", "peak", "leaked", "temporary"]
    return table(
        [
            f"Failures of {settings.rounds(20)}, at a limit of 10%",
            "Peak up by 20%",
            "Unchanged, on any metric",
        ],
        [
            [name, failures(base, newer, ["peak"]), failures(base, base, every_metric)]
            for name, (base, newer) in pairs.items()
        ],
    )
