"""Attaching to running programs, and inspecting them."""
import json
import os
import random
import signal
import statistics
import subprocess
import sys
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator, Sequence, TextIO

from diagnosing import BACKENDS
from harness import ALLOCSWAP, PROGRAMS, SCRATCH, Json, capture, settings, table

PATIENT = str(PROGRAMS / "patient")
Process = subprocess.Popen[str]


@contextmanager
def patient(scenario: str, prefix: Sequence[str] = (), program: str = PATIENT) -> Iterator[Process]:
    """Ready to be attached. At the end it is told to stop, and must do so."""
    stop = SCRATCH / f"stop-{random.getrandbits(64)}"
    line = [*prefix, program, scenario, str(stop)]
    with subprocess.Popen(
        line, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, cwd=SCRATCH
    ) as process:
        assert process.stdout and process.stdin and process.stdout.readline() == "ready\n"
        try:
            yield process
        finally:
            stop.touch()
            process.stdin.close()
            process.wait(70)
            stop.unlink()


def attach_line(pid: int, seconds: float) -> list[str]:
    return [ALLOCSWAP, "profile", "-o", "attached.profile", "--pid", str(pid), "--duration", str(seconds)]


def attached_report(pid: int, seconds: float) -> Json:
    capture(attach_line(pid, seconds))
    report: Json = json.loads(capture([ALLOCSWAP, "report", "attached.profile", "--format", "json"]).stdout)
    return report


def later_output(process: Process) -> TextIO:
    """It can be read after the process has been waited for."""
    assert process.stdout
    return os.fdopen(os.dup(process.stdout.fileno()))


def time_work(process: Process, rounds: int) -> float:
    assert process.stdin and process.stdout
    print(rounds, file=process.stdin, flush=True)
    return float(process.stdout.readline())


def tracer_of(pid: int) -> int:
    for status in Path(f"/proc/{pid}/task").glob("*/status"):
        try:
            if tracer := int(status.read_text().partition("TracerPid:")[2].split()[0]):
                return tracer
        except OSError:
            continue
    return 0


def attach_and_kill(pid: int, chance: random.Random) -> str:
    """Kills the launcher alone at any moment, or its helper too: at any moment, or while it holds a thread."""
    how = chance.choice(["the launcher", "both", "both, in a call"])
    with subprocess.Popen(attach_line(pid, 0.03), cwd=SCRATCH, stderr=subprocess.DEVNULL) as launcher:
        if how == "both, in a call":
            while launcher.poll() is None and not tracer_of(pid):
                pass
        else:
            time.sleep(chance.uniform(0, 0.08))
        helpers = capture(["sh", "-c", f"pgrep -P {launcher.pid} || true"]).stdout.split()
        for victim in helpers if how != "the launcher" else []:
            try:
                os.kill(int(victim), signal.SIGKILL)
            except ProcessLookupError:
                continue
        launcher.kill()
    time.sleep(0.3)  # A helper that lives detaches.
    return how


def attaches() -> str:
    # Only a program's first attach loads the library, so each is started afresh now and then.
    per_program, chance = 10, random.Random(1)
    rows = []
    for backend in BACKENDS:
        counts: Counter[str] = Counter()
        for _ in range(settings.rounds(25)):
            with patient("crowd", [ALLOCSWAP, "-b", backend]) as process:
                killed = chance.randrange(per_program)
                for turn in range(per_program):
                    if turn == killed:
                        attach_and_kill(process.pid, chance)
                        counts["killed"] += 1
                        continue
                    ran = subprocess.run(
                        attach_line(process.pid, 0.03), cwd=SCRATCH, capture_output=True, text=True
                    )
                    is_whole = (
                        ran.returncode == 0
                        and "no allocations" not in ran.stderr
                        and "idle hooks" not in ran.stderr
                    )
                    counts["recorded" if is_whole else "refused"] += 1
                    if not is_whole:
                        print(ran.stderr[-400:], file=sys.stderr)
                output = later_output(process)
            with output:
                counts["harmed"] += process.returncode != 0 or output.read() != "well\n"
        rows.append([backend, *(counts[name] for name in ["recorded", "killed", "refused", "harmed"])])
        print(*rows[-1], file=sys.stderr)
    return table(["Attaches", "Recorded", "allocswap killed", "Refused", "Programs harmed"], rows)


def longest_pause(backend: str) -> float:
    with patient("churn", [ALLOCSWAP, "-b", backend]) as process:
        capture(attach_line(process.pid, 0.03))
        output = later_output(process)
    with output:
        return float(output.read().split()[1])


def slowdowns(backend: str) -> tuple[float, float]:
    """While attached and afterwards. A twin that is left alone takes turns with it, and so shares its noise."""
    prefix = ["taskset", "-c", "0", ALLOCSWAP, "-b", backend]
    with patient("on-request", prefix) as process, patient("on-request", prefix) as twin:

        def ratio() -> float:
            return statistics.median(time_work(process, 100) / time_work(twin, 100) for _ in range(200))

        before = ratio()
        with subprocess.Popen(attach_line(process.pid, 50), cwd=SCRATCH, stderr=subprocess.PIPE) as launcher:
            assert launcher.stderr and b"attached" in launcher.stderr.readline()
            during = ratio()
            launcher.terminate()
            launcher.communicate()
        return during / before, ratio() / before


def leak_error(backend: str) -> float:
    with patient("leak", [ALLOCSWAP, "-b", backend]) as process:
        findings = attached_report(process.pid, 3)["findings"]
    rates = [f["bytes_per_second"]["estimate"] for f in findings if f["kind"] == "leak"]
    is_named = len(rates) == 1 and "keep_session" in findings[0]["evidence"]
    return float(abs(rates[0] / (2.5 * 2**20) - 1)) if is_named else 1


def attached_costs() -> str:
    rows = []
    for backend in BACKENDS:
        pauses = [longest_pause(backend) for _ in range(settings.rounds(20))]
        during, after = map(statistics.median, zip(*(slowdowns(backend) for _ in range(settings.rounds(21)))))
        error = max(leak_error(backend) for _ in range(settings.rounds(5)))
        times = [f"{pause * 1000:.1f} ms" for pause in (statistics.median(pauses), max(pauses))]
        rows.append([backend, *times, f"{during:.2f}", f"{after:.3f}", f"{error:.0%}"])
    return table(
        [
            "Allocator",
            "Pause: median",
            "Longest",
            "Time while attached",
            "Afterwards",
            "Leak's rate: worst error",
        ],
        rows,
    )


def inspections() -> str:
    rows = []
    routes: list[tuple[str, list[str], str]] = [
        ("Stock", [], PATIENT),
        ("A swap", [ALLOCSWAP, "-b", "mimalloc+thp"], PATIENT),
        ("A bare preload", ["env", "LD_PRELOAD=libtcmalloc_minimal.so.4"], PATIENT),
        ("Linked", [], PATIENT + "_on_jemalloc"),
    ]
    for how, prefix, program in routes:
        with patient("cache", prefix, program) as process:
            started = time.monotonic()
            report = json.loads(
                capture([ALLOCSWAP, "inspect", str(process.pid), "--export-json", "-"]).stdout
            )
            seconds = time.monotonic() - started
        rows.append(
            [
                how,
                *report["served_by"].values(),
                f"`{report['processes'][0]['route']}`",
                f"{seconds * 1000:.0f} ms",
            ]
        )
    return table(["`inspect`", "Allocator", "Route", "Time"], rows)
