"""Python's and Ruby's lines: how right they are, what they cost, and that they do no harm."""
import json
import os
import re
import shutil
import subprocess
import time
from pathlib import Path
from typing import Any

from attaching import attach_line
from harness import (
    ALLOCSWAP,
    SCRATCH,
    SOURCE,
    WORKLOADS,
    Command,
    against,
    capture,
    settings,
    show_cost,
    table,
)
from production import free_port, running
from profiling import profiled

SCRIPTS = SOURCE / "tests" / "programs" / "scripts"
PYTHON = "/usr/bin/python3"
JOBS = ["documents", "syntax", "words"]


def from_conda(name: str, *packages: str) -> Path:
    """The folder of its programs."""
    folder = SCRATCH / "conda" / name
    if not folder.exists():
        if not shutil.which("micromamba"):
            raise SystemExit("Install micromamba: this benchmark takes interpreters from conda-forge.")
        capture(["micromamba", "create", "-y", "-p", str(folder), "-c", "conda-forge", *packages])
    return folder / "bin"


def compared(how: str, command: Command) -> Any:
    capture([*command, "reported.json"])
    capture(profiled(command))
    return json.loads(
        capture([PYTHON, str(SCRIPTS / "agreement.py"), how, "bench.profile", "reported.json"]).stdout
    )


def interpreter_agreement() -> str:
    programs = [PYTHON, *(str(from_conda(f"python3.{n}", f"python=3.{n}") / "python") for n in range(10, 15))]
    programs += [
        "/usr/bin/ruby",
        *(str(from_conda(f"ruby{v}", f"ruby={v}") / "ruby") for v in ["3.2", "3.3", "3.4", "4.0"]),
    ]
    rows = []
    for program in programs:
        is_python = "python" in program
        stacks = compared("stacks", [program, str(SCRIPTS / ("varied.py" if is_python else "varied.rb"))])
        runs = settings.rounds(8) if is_python else 0
        lines = [
            line for _ in range(runs) for line in compared("bytes", [program, str(SCRIPTS / "keeper.py")])
        ]
        within = sum(abs(line["ours"] - line["theirs"]) <= line["margin"] for line in lines)
        name = " ".join(capture([program, "--version"]).stdout.split()[:2]).capitalize()
        rows.append(
            [
                name + (", Debian's" if program.startswith("/usr/bin") else ""),
                f"{stacks['share']:.1%} of {stacks['samples']:,}",
                f"{within} of {len(lines)}" if lines else "",
            ]
        )
    return table(["Interpreter", "Samples whose stack agrees", "Lines within their 95% bar"], rows)


def interpreter_costs() -> str:
    rows = []
    for name, program, file in [("Python", PYTHON, "heavy.py"), ("Ruby", "ruby", "heavy.rb")]:
        for job in JOBS:
            commands = [[program, str(WORKLOADS / file), job, times] for times in ["1", "5"]]
            rows.append(
                [
                    f"{name}, {job}",
                    *(show_cost(against(command, [profiled(command)], 5)[0]) for command in commands),
                ]
            )
    return table(["Program", "Once, in about 1 s", "Five times over"], rows)


def beside_memray() -> str:
    python = str(from_conda("memray", "python=3.13", "memray") / "python")
    memray = [python, "-m", "memray", "run", "-q", "-f", "-o", "memray.bin"]
    rows = []
    for job in JOBS:
        script = [str(WORKLOADS / "heavy.py"), job, "1"]
        others = [
            profiled([python, *script]),
            [*memray, *script],
            [*memray, "--native", "--trace-python-allocators", *script],
        ]
        rows.append([job, *map(show_cost, against([python, *script], others, 4, "sequential"))])
    return table(["Python 3.13", "`profile`", "memray", "With its native and pymalloc tracing"], rows)


def first_paragraph(server: Command, is_attached: bool) -> str:
    port = free_port()
    line = [word.replace("PORT", str(port)) for word in server]
    with running(
        line if is_attached else [ALLOCSWAP, "profile", "-o", "attached.profile", "--", *line], str(SCRATCH)
    ) as process:
        time.sleep(3)
        load = ["wrk", "-t1", "-c2", "-d20s", f"http://127.0.0.1:{port}/"]
        with subprocess.Popen(load, stdout=subprocess.DEVNULL):
            if is_attached:
                capture(attach_line(process.pid, 18))
    return " ".join(capture([ALLOCSWAP, "report", "attached.profile"]).stdout.split("\n\n")[0].split())


def planted_leaks() -> str:
    servers = {
        "shop.py": ["gunicorn", "-w2", "-b", "127.0.0.1:PORT", "--pythonpath", str(WORKLOADS), "shop:app"],
        "shop.ru": ["puma", "-e", "production", "-b", "tcp://127.0.0.1:PORT", str(WORKLOADS / "shop.ru")],
    }
    rows = []
    for file, server in servers.items():
        source = (WORKLOADS / file).read_text()
        place = f"{file}:{source[: source.index('Planted')].count(os.linesep) + 1}"
        found = [
            place in first_paragraph(server, is_attached).split(" It is ")[0] for is_attached in [False, True]
        ]
        rows.append([server[0], *("its line" if is_found else "missed" for is_found in found)])
    return table(["A leak in a handler, on", "Launched", "Attached"], rows)


def interpreter_safety() -> str:
    modules = """threading thread threading_local fork1 wait4 ctypes asyncio.test_tasks asyncio.test_streams
        asyncio.test_events asyncio.test_futures generators coroutines asyncgen gc weakref tracemalloc sys frame code
        sys_settrace exceptions dict list tuple float json re zlib queue mmap faulthandler _xxsubinterpreters"""
    suite = [PYTHON, "-m", "test", "-j2", *(f"test_{name}" for name in modules.split())]
    outcomes = []
    for command in [suite, profiled(suite)]:
        log = subprocess.run(
            command, cwd=SCRATCH, stdin=subprocess.DEVNULL, capture_output=True, text=True
        ).stdout
        verdicts = re.findall(r"\] (test_\S+) (passed|failed|crashed|skipped)", log)
        others = sorted(name for name, verdict in verdicts if verdict != "passed")
        outcomes.append(
            f"{len(verdicts) - len(others)} of {len(verdicts)} pass"
            + "".join(f", not {name}" for name in others)
        )
    rows = [["Modules of CPython's tests, alone", outcomes[0]], ["The same under `profile`", outcomes[1]]]
    for name, command in [("Python", [PYTHON, "busy.py"]), ("Ruby", ["ruby", "busy.rb"])]:
        (SCRATCH / "stop").unlink(missing_ok=True)
        with subprocess.Popen(
            [command[0], str(WORKLOADS / command[1])], cwd=SCRATCH, stdout=subprocess.PIPE, text=True
        ) as process:
            assert process.stdout and process.stdout.readline() == "ready\n"
            attaches = [
                subprocess.run(attach_line(process.pid, 0.05), cwd=SCRATCH, capture_output=True, text=True)
                for _ in range(settings.rounds(200))
            ]
            (SCRATCH / "stop").touch()
            state = (
                "its results are right"
                if process.stdout.read() == "well\n" and process.wait() == 0
                else "HARMED"
            )
        named = sum(command[1] in attach.stderr for attach in attaches)
        rows.append([f"{len(attaches)} attaches to a busy {name}", f"{named} name its lines, and {state}"])
    return table(["Trial", "Outcome"], rows)
