"""What swapping, counting and profiling cost, and how right the profiles are."""
import json
import re

from harness import (
    ALLOCSWAP,
    BUILD,
    PROGRAMS,
    SCRATCH,
    Command,
    Json,
    against,
    capture,
    geometric_mean,
    mib,
    settings,
    show_cost,
    speedup,
    swapped,
    table,
    workload,
)

LIBRARIES = {
    "tcmalloc": "libtcmalloc_minimal.so.4",
    "jemalloc": "libjemalloc.so.2",
    "mimalloc": "libmimalloc.so.2",
}


def profiled_workloads() -> list[str]:
    return ["lua"] if settings.quick else ["jq", "lua", "gawk", "mesh"]


def preloaded(backend: str, command: Command, *variables: str) -> Command:
    return ["env", f"LD_PRELOAD={LIBRARIES[backend]}", *variables, *command]


def profiled(command: Command, *options: str) -> Command:
    return [ALLOCSWAP, "profile", "-o", "bench.profile", *options, "--", *command]


def report_of(command: Command, *options: str) -> Json:
    capture(profiled(command, *options))
    report: Json = json.loads(capture([ALLOCSWAP, "report", "bench.profile", "--format", "json"]).stdout)
    return report


def mean_cost(rows: list[Json]) -> str:
    return f"**{1 / geometric_mean([speedup(row) for row in rows]):.3f}**"


def swap() -> str:
    rows: list[list[str]] = []
    for backend in LIBRARIES if not settings.quick else ["mimalloc"]:
        rows.append([backend])
        for name in ["jq", "lua", "mesh"]:
            command = workload(name, 0.5)
            rows[-1].append(
                show_cost(against(preloaded(backend, command), [swapped(backend, command)], 40)[0])
            )
    return table(["Time against a bare preload", "jq", "lua", "mesh"], rows)


def cost_of_checking(program: str) -> str:
    command = [str(BUILD / "bench" / "failed_exec"), program]
    bare, checked = (
        float(capture(line).stdout) for line in [preloaded("jemalloc", command), swapped("jemalloc", command)]
    )
    return f"{(checked - bare) / 1e3:+.3f} ms"


def startup() -> str:
    settings.quick, quick = False, settings.quick
    plain = against(preloaded("mimalloc", ["true"]), [swapped("mimalloc", ["true"])], 400, "sequential")[0]
    jq = ["jq", "-n", "1"]
    without, direct = against(
        jq, [swapped("mimalloc", jq), swapped("mimalloc+direct", jq)], 150, "sequential"
    )
    settings.quick = quick
    return table(
        ["Start-up", "Measured"],
        [
            ["`allocswap -b mimalloc true` against `env LD_PRELOAD=... true`", show_cost(plain)],
            ["Checking a child at `exec`: `true`", cost_of_checking("/bin/true")],
            ["The same for `perl`, which is 100 times as large", cost_of_checking("/usr/bin/perl")],
            [
                "`+direct` on `jq -n 1`, with a warm cache",
                f"{(direct['median'] - without['median']) * 1e3:+.1f} ms",
            ],
        ],
    )


def stats() -> str:
    rows = []
    for backend in ["glibc", "mimalloc"]:
        commands = [workload(name) for name in ["jq", "lua", "mesh"]]
        costs = [
            against(swapped(backend, command), [swapped(backend, command, "--stats")], 8)[0]
            for command in commands
        ]
        rows.append([backend, *map(show_cost, costs), mean_cost(costs)])
    return table(["Time against uncounted", "jq", "lua", "mesh", "Geometric mean"], rows)


def sampling() -> str:
    ours, theirs = [], []
    for name in profiled_workloads():
        command = workload(name, 1 if settings.quick else 4)
        jemalloc_profiler = preloaded(
            "jemalloc", command, "MALLOC_CONF=prof:true,prof_final:true,prof_prefix:heap"
        )
        own, jemalloc, sampled = against(
            command, [profiled(command), preloaded("jemalloc", command), jemalloc_profiler], 10
        )
        ours.append(own)
        theirs.append(f"{speedup(jemalloc) / speedup(sampled):.2f}")
    return table(
        ["Time against the same allocator unprofiled", *profiled_workloads(), "Geometric mean"],
        [
            ["`allocswap profile`", *map(show_cost, ours), mean_cost(ours)],
            ["jemalloc's sampler, with no report", *theirs, ""],
        ],
    )


def exact() -> str:
    rows = []
    for name in profiled_workloads():
        command = workload(name, 0.5)
        peers = [["heaptrack", "-o", "heaptrack-data", *command], ["memusage", *command]]
        own, sampled, heaptrack, memusage = against(
            command, [profiled(command, "--exact"), profiled(command), *peers], 3
        )
        small = workload(name, 0.04)
        # Valgrind would otherwise have the runtime free its own blocks, and run a program with one thread at a time.
        summary = capture(["valgrind", "--run-libc-freeres=no", "--run-cxx-freeres=no", *small]).stderr
        counted = re.findall(r"([\d,]+) allocs", summary)[0]
        rows.append(
            [
                name,
                *(f"{1 / speedup(row):.2f}" for row in [sampled, own, heaptrack, memusage]),
                f"**{speedup(heaptrack) / speedup(own):.2f}**",
                f"{report_of(small, '--exact')['totals']['allocations']:,} / {counted}",
            ]
        )
    return table(
        [
            "Time against unprofiled",
            "`profile`",
            "`--exact`",
            "heaptrack",
            "memusage",
            "`--exact` / heaptrack",
            "Allocations in a short run: ours / valgrind's",
        ],
        rows,
    )


def accuracy() -> str:
    rows = []
    for name in profiled_workloads():
        command = workload(name)
        truth = report_of(command, "--exact")
        errors, covered = [], []
        for _ in range(settings.rounds(100)):
            sampled = {(site["function"], site["place"]): site for site in report_of(command)["sites"]}
            for site in truth["sites"]:
                for metric, total in [("allocations", "allocations"), ("bytes", "allocated_bytes")]:
                    actual = site[metric]["estimate"]
                    found = sampled.get(
                        (site["function"], site["place"]), {metric: {"estimate": 0, "margin": 0}}
                    )[metric]
                    if actual >= truth["totals"][total] / 10:
                        errors.append(abs(found["estimate"] / actual - 1))
                    if actual >= truth["totals"][total] / 100:
                        covered.append(abs(found["estimate"] - actual) <= found["margin"])
        rows.append(
            [
                name,
                f"{max(errors):.1%}",
                len(errors),
                f"{sum(covered) / len(covered):.0%}",
                len(covered),
            ]
        )
    return table(
        [
            "Sampled against exact",
            "Worst error of a large site",
            "Figures checked",
            "Error bars that hold the exact value",
            "Bars checked",
        ],
        rows,
    )


def scaling() -> str:
    def sizes(scale: float) -> tuple[float, int]:
        command = workload("lua", scale)
        peak = report_of(command, "--backend", "mimalloc")["resources"]["peak_rss_bytes"]
        return peak, (SCRATCH / "bench.profile").stat().st_size

    def nanoseconds_per_pair(gib: float) -> str:
        command = [str(BUILD / "bench" / "live_heap"), str(gib)]
        plain, sampled = (float(capture(line).stdout) for line in [command, profiled(command)])
        return f"{sampled - plain:+.1f} ns"

    (short_memory, short_file), (long_memory, long_file) = sizes(2), sizes(20)
    children = report_of(["sh", "-c", f"for i in $(seq 2000); do {PROGRAMS}/sites known; done"])
    counted = sum(process["program"].endswith("/sites") for process in children["processes"])
    large = 1 if settings.quick else 10
    return table(
        ["Profiling at scale", "Small", "Large"],
        [
            ["Peak memory of lua, run 1 and 10 times as long", mib(short_memory), mib(long_memory)],
            ["Its profile", f"{short_file:,} B", f"{long_file:,} B"],
            [
                f"Added to a `malloc` and `free`, with 0.1 and {large} GiB live",
                nanoseconds_per_pair(0.1),
                nanoseconds_per_pair(large),
            ],
            ["Short children counted, of 2,000", "", f"{counted:,}"],
        ],
    )
