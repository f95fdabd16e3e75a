"""Judgements that rest on live timings, and so cannot be tests. Each is tried several times."""
import shlex
import subprocess
from typing import Callable

from harness import ALLOCSWAP, PROGRAMS, SCRATCH, Json, capture, measure, settings, table
from serving import SERVER, URL

PROBE = str(PROGRAMS / "probe")


def gives_a_fixed_time_no_winner() -> bool:
    result = measure("compare", ["-r", 3, "-b", "jemalloc,mimalloc,tcmalloc"], [PROBE, "until-the-clock"])
    return (
        result["recommended"] == "stock"
        and "fixed time" in str(result["advice"])
        and all(row["min"] >= 0.3 and row["verdict"] not in ["faster", "slower"] for row in result["results"])
    )


def sees_a_clock_after_a_long_start() -> bool:
    result = measure("compare", ["-r", 3, "-b", "jemalloc,mimalloc"], [PROBE, "late-clock"])
    return "ends by the clock" in result["schedule_reason"]


def stops_when_later_runs_skip_the_work() -> bool:
    (SCRATCH / "made").unlink(missing_ok=True)
    line = [ALLOCSWAP, "compare", "-b", "jemalloc", "test -e made || { sleep 1.5; touch made; }"]
    return "the first run took" in subprocess.run(line, cwd=SCRATCH, capture_output=True, text=True).stderr


def suggests_direct_only_for_a_hot_plt() -> bool:
    compare = [ALLOCSWAP, "compare", "-b", "glibc+thp", "-r", "3", "--schedule", "lockstep", "--slice", "1ms"]
    hot, cold = (
        capture(["env", f"SPIN={how}", *compare, str(PROGRAMS / "direct_lazy")]).stdout
        for how in ["calls", "alone"]
    )
    return "--direct" in hot and "--direct" not in cold


def charges_requests_served_in_a_pause() -> bool:
    options = ["--side-by-side", "-r", 1, "--schedule", "lockstep", "--slice", "1ms", "-b", "jemalloc"]
    result = measure("compare", [*options, "--load", f"ab -q -k -n 640 -c 4 {URL}"], [*SERVER, "burst=32"])
    metrics: Json = result["results"][0]["metrics"]
    # Its bursts take turns, so the server cannot keep two processors busy.
    return bool(metrics["CPU per request"]["values"][0] * metrics["throughput"]["values"][0] < 2)


def soak_finds_the_leak() -> bool:
    options = ["--soak", "3s", "--load", f"ab -q -k -n 1000 -c 16 {URL}"]
    result = measure("compare", [*options, "--vs", shlex.join([*SERVER, "leak=2000"])], SERVER)
    return [row["memory"]["growing"] for row in result["results"]] == [False, True]


CHECKS: dict[str, Callable[[], bool]] = {
    "A command that runs for a fixed time gets no winner": gives_a_fixed_time_no_winner,
    "It is known for one after a long start too": sees_a_clock_after_a_long_start,
    "A command whose later runs skip the work is refused": stops_when_later_runs_skip_the_work,
    "`--direct` is suggested only where the PLT is hot": suggests_direct_only_for_a_hot_plt,
    "Requests that are served while the load is stopped are charged": charges_requests_served_in_a_pause,
    "A soak of 3 s tells a server that leaks from one that does not": soak_finds_the_leak,
}


def pitfalls() -> str:
    tries = settings.rounds(10)
    return table(
        ["Judgement", f"Right, of {tries}"],
        [[name, sum(check() for _ in range(tries))] for name, check in CHECKS.items()],
    )
