"""Stock servers as hardened systemd units, with allocswap in front or attached. It needs root and systemd."""
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator, Optional, Sequence

from diagnosing import BACKENDS
from harness import ALLOCSWAP, BUILD, capture, table
from production import SERVERS, failures_in, free_port

UNIT = "allocswap-bench"
STATE = Path("/var/lib/private", UNIT)
PROFILE = STATE / "last.profile"
# The unit's user may not be able to enter the build folder where it lies.
BUILD_IN_UNIT = "/mnt"
HARDENING = [
    "SystemCallFilter=@system-service",
    "SystemCallFilter=~@privileged @resources",
    "MemoryDenyWriteExecute=yes",
    "PrivateTmp=yes",
    "DynamicUser=yes",
    "LimitMEMLOCK=64K",
    f"StateDirectory={UNIT}",
    f"WorkingDirectory=/var/lib/{UNIT}",
    f"BindReadOnlyPaths={BUILD}:{BUILD_IN_UNIT}",
]


def start_unit(line: str, options: Sequence[str]) -> None:
    path = os.environ["PATH"].replace(str(BUILD), BUILD_IN_UNIT)
    settings = [f"--property={setting}" for setting in HARDENING]
    command = ["sh", "-c", line.replace("$", "$$")]
    capture(
        ["systemd-run", f"--unit={UNIT}", "--collect", f"--setenv=PATH={path}", *settings, *options, *command]
    )


@contextmanager
def served(name: str, port: int, line: str) -> Iterator[int]:
    """Gives the unit's main process. At the end, the whole unit gets SIGKILL."""
    options = {
        "PostgreSQL": ["--service-type=notify"],
        "gunicorn": [
            "--service-type=notify",
            f"--socket-property=ListenStream=127.0.0.1:{port}",
            "--property=SystemCallFilter=setgroups setuid",  # Every worker makes these calls.
        ],
    }.get(name, [])
    try:
        start_unit(f"exec {line}", options)
        capture(["systemctl", "start", UNIT])
        time.sleep(1)
        yield int(capture(["systemctl", "show", "--value", "--property=MainPID", UNIT]).stdout)
        capture(["systemctl", "kill", "--signal=KILL", UNIT])
    finally:
        subprocess.run(["systemctl", "stop", f"{UNIT}.socket", UNIT], capture_output=True)


@contextmanager
def attached(pid: Optional[int]) -> Iterator[None]:
    if pid is None:
        yield
        return
    line = [ALLOCSWAP, "profile", "-o", str(PROFILE), "--pid", str(pid), "--duration", "5m"]
    with subprocess.Popen(line, stderr=subprocess.DEVNULL, start_new_session=True) as launcher:
        try:
            yield
        finally:
            os.killpg(launcher.pid, signal.SIGKILL)


def killed_after(seconds: int, name: str, backend: str, is_attached: bool) -> str:
    """What failed under the load, or else how much of the run the profile lacks."""
    port = free_port()
    prepare, serve, load = SERVERS[name].at(port, seconds)
    shutil.rmtree(STATE, ignore_errors=True)
    start_unit(prepare, ["--service-type=oneshot"])
    started = time.monotonic()
    mode = "" if is_attached else f"profile -o {PROFILE.name}"
    with served(name, port, f"{BUILD_IN_UNIT}/allocswap {mode} --backend {backend} -- {serve}") as pid:
        started = time.monotonic() if is_attached else started
        with attached(pid if is_attached else None):
            failures = failures_in(capture(["sh", "-c", load]).stdout)
        lived = time.monotonic() - started
    report = json.loads(capture([ALLOCSWAP, "report", str(PROFILE), "--format", "json"]).stdout)
    assert report["partial"] and report["sites"] and any(backend in by for by in report["served_by"].values())
    cell = " ".join(failures) or f"{lived - report['resources']['seconds']:.1f} s"
    print(name, backend, mode, cell, report["totals"]["allocations"], report["lost"], file=sys.stderr)
    return cell


def units() -> str:
    if os.getuid() != 0 or not Path("/run/systemd/system").is_dir():
        raise SystemExit("The section `units` starts system units, so run it as root under systemd.")
    rows, chance = [], random.Random(1)
    for name in SERVERS:
        for is_attached in [False, True]:
            cells = [killed_after(chance.randrange(60, 70), name, each, is_attached) for each in BACKENDS]
            rows.append([f"{name}, {'attached' if is_attached else 'under `profile`'}", *cells])
    shutil.rmtree(STATE)
    Path("/var/lib", UNIT).unlink()
    return table(["Age of the profile at SIGKILL", *BACKENDS], rows)
