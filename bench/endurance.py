"""What recording costs a service with many threads, many workers, or a long life."""
import json
import resource
import statistics
import subprocess
import time
from pathlib import Path

from attaching import attach_line, later_output, patient
from diagnosing import BACKENDS
from harness import ALLOCSWAP, BUILD, PROGRAMS, SCRATCH, Command, capture, mib, settings, swapped, table
from profiling import profiled


def processor_seconds(command: Command) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    capture(command)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def crowds() -> str:
    """All the CPU time of `profile`, over that of a plain swap. Each figure is the median of 15 pairs."""
    rows = []
    for threads in [2, 500]:
        command = [str(BUILD / "bench" / "crowd"), str(threads), "20000000"]
        rows.append([str(threads)])
        for backend in BACKENDS:
            ratios = [
                processor_seconds(profiled(command, "--backend", backend))
                / processor_seconds(swapped(backend, command))
                for _ in range(settings.rounds(15))
            ]
            rows[-1].append(f"{statistics.median(ratios):.2f}")
    return table(["Busy threads", *BACKENDS], rows)


def launcher_memory(pid: int) -> int:
    """Its own, and all of the recording, whether or not it has touched that."""
    own = int(Path(f"/proc/{pid}/status").read_text().partition("RssAnon:")[2].split()[0]) * 1024
    shared = {file.stat() for file in Path(f"/proc/{pid}/fd").iterdir() if "memfd:" in str(file.readlink())}
    return own + sum(file.st_blocks * 512 for file in shared)


def after_workers(count: int) -> str:
    script = f"{PROGRAMS}/heaps workers {count}; echo ready; read line || true"
    with subprocess.Popen(
        profiled(["sh", "-c", script]),
        cwd=SCRATCH,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    ) as launcher:
        assert launcher.stdout and launcher.stdout.readline() == b"ready\n"
        size = launcher_memory(launcher.pid)
    report = json.loads(capture([ALLOCSWAP, "report", "bench.profile", "--format", "json"]).stdout)
    assert report["allocations_by_function"]["valloc"]["calls"] == count
    return mib(size)


def launcher_share(command: Command, is_checkpointed: bool) -> float:
    """Of one processor, over a minute, and with the helpers that write the checkpoints."""
    output = "bench.profile" if is_checkpointed else "/dev/null"
    line = [ALLOCSWAP, "profile", "--exact", "-o", output, "--", *command]
    with subprocess.Popen(line, cwd=SCRATCH, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL) as launcher:
        time.sleep(60)
        fields = Path(f"/proc/{launcher.pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / 100 / 60


def long_runs() -> str:
    """A server forks for each request. The checkpoints are those of the first minute, which has the most."""

    def checkpoints(stacks: int) -> str:
        command = ["sh", "-c", f"{PROGRAMS}/heaps stacks {stacks}; read line"]
        return f"{launcher_share(command, True) - launcher_share(command, False):.2%}"

    return table(
        ["A long recording", "Small", "Large"],
        [
            ["Our memory, after 10,000 and 100,000 workers", after_workers(10_000), after_workers(100_000)],
            [
                "Checkpoints' share of a processor, with 200 and 20,000 stacks",
                *map(checkpoints, [200, 20_000]),
            ],
        ],
    )


def transfers() -> str:
    rows = []
    for backend in BACKENDS:
        recorded = harmed = 0
        for _ in range(settings.rounds(25)):
            with patient("transfers", [ALLOCSWAP, "-b", backend]) as process:
                for _ in range(10):
                    ran = subprocess.run(attach_line(process.pid, 0.03), cwd=SCRATCH, capture_output=True)
                    recorded += ran.returncode == 0
                output = later_output(process)
            with output:
                harmed += process.returncode != 0 or output.read() != "well\n"
        rows.append([backend, settings.rounds(25) * 10, recorded, harmed])
    return table(["During large transfers", "Attaches", "Recorded", "Programs that lost a byte"], rows)
