"""Attaching to running programs, inspecting them, and serving their figures."""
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
from typing import Iterator

from diagnosing import BACKENDS
from harness import ALLOCSWAP, PROGRAMS, SCRATCH, Command, Json, capture, settings, table

PATIENT = str(PROGRAMS / "patient")
Process = subprocess.Popen[str]


@contextmanager
def patient(scenario: str, prefix: Command = ()) -> Iterator[Process]:
    """Ready to be attached. At the end it is told to stop, and must do so."""
    stop = SCRATCH / f"stop-{random.getrandbits(64)}"
    line = [*prefix, PATIENT, scenario, str(stop)]
    with subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, cwd=SCRATCH) as process:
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
    return json.loads(capture([ALLOCSWAP, "report", "attached.profile", "--format", "json"]).stdout)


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
                    ran = subprocess.run(attach_line(process.pid, 0.03), cwd=SCRATCH, capture_output=True, text=True)
                    is_whole = ran.returncode == 0 and "no allocations" not in ran.stderr and "idle hooks" not in ran.stderr
                    counts["recorded" if is_whole else "refused"] += 1
                    if not is_whole:
                        print(ran.stderr[-400:], file=sys.stderr)
                assert process.stdout
                output = os.fdopen(os.dup(process.stdout.fileno()))
            with output:
                counts["harmed"] += process.returncode != 0 or output.read() != "well\n"
        rows.append([backend, *(counts[name] for name in ["recorded", "killed", "refused", "harmed"])])
        print(*rows[-1], file=sys.stderr)
    return table(["Attaches", "Recorded", "allocswap killed", "Refused", "Programs harmed"], rows)
