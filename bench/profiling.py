"""What profiling costs, and how right the profiles are."""
import json
import re
import sys

from harness import (
    ALLOCSWAP,
    BUILD,
    PROGRAMS,
    SCRATCH,
    Command,
    Json,
    against_under_shell,
    capture,
    generated,
    geometric_mean,
    mib,
    settings,
    speedup,
    table,
    words,
    workload,
)
from overhead import LIBRARIES, preloaded


def profiled_workloads() -> list[str]:
    return ["lua"] if settings.quick else ["jq", "lua", "gawk", "mesh"]


def profiled(command: Command, *options: str) -> Command:
    return [ALLOCSWAP, "profile", "-o", "bench.profile", *options, "--", *command]


def report_of(command: Command, *options: str) -> Json:
    capture(profiled(command, *options))
    report: Json = json.loads(capture([ALLOCSWAP, "report", "bench.profile", "--format", "json"]).stdout)
    return report


def compiler(name: str) -> Command:
    source = "#include <regex>\n#include <future>\nbool f(std::string s) { return std::regex_search(s, std::regex(s)); }\n"
    return [name, "-std=c++20", "-fsyntax-only", generated("regex.cpp", lambda path: path.write_text(source))]


def outside_corpus() -> dict[str, Command]:
    """The profiler was not tuned on these."""
    text = words(8)
    return {
        "python": [
            "/usr/bin/python3",
            "-c",
            "import json, zlib\nfor n in range(9000): packed = json.dumps([str(k) for k in range(n % 999)]); "
            "json.loads(zlib.decompress(zlib.compress(packed.encode())))",
        ],
        "ruby": [
            "ruby",
            "-e",
            "p File.readlines(ARGV[0]).map { |line| line.split.sort.join(' ') }.tally.size",
            text,
        ],
        "tcl": [
            "tclsh",
            generated(
                "sort.tcl",
                lambda path: path.write_text(
                    "set f [open [lindex $argv 0]]; "
                    "while {[gets $f line] >= 0} { dict incr d [lsort [split $line]] }; puts [dict size $d]"
                ),
            ),
            text,
        ],
        "vim": [
            "vim",
            "-u",
            "NONE",
            "-n",
            "-es",
            "-c",
            r"%s/\(\w\+\) \(\w\+\)/\2 \1/",
            "-c",
            "sort",
            "-c",
            "q!",
            text,
        ],
        "cmake": [
            "cmake",
            "-P",
            generated(
                "loop.cmake",
                lambda path: path.write_text(
                    "foreach(n RANGE 250000)\nstring(REPLACE 1 22 text ${n})\nmath(EXPR sum ${n}+1)\nendforeach()\n"
                ),
            ),
        ],
    }


def strangers() -> dict[str, Command]:
    """Nothing in allocswap was tuned on these."""
    labels = "".join(f"f{n}: movq $f{n // 2}, %rax\n call g{n % 5000}\n" for n in range(150_000))
    count = "define(`up', `ifelse($1, 400000, , `define(`v'eval($1 % 5000), $1)up(incr($1))')')up(0)"
    return {
        "bash": [
            "bash",
            "-c",
            "declare -A a; for ((i = 0; i < 150000; i++)); do a[k$((i % 999))]=${i//1/x}; done",
        ],
        "m4": ["m4", generated("count.m4", lambda path: path.write_text(count))],
        "as": ["as", "-o", "/dev/null", generated("labels-150k.s", lambda path: path.write_text(labels))],
        "git": ["sh", "-c", f"git diff --no-index --word-diff {words(8)} {words(1.25 * 3)} || true"],
    }


def profile_costs(command: Command) -> dict[str, float]:
    """Each ratio is from one run. On one core, the launcher takes its time from the program."""
    one_core = ["taskset", "-c", "0"]
    lines = {
        "glibc": [command, profiled(command)],
        **{name: [preloaded(name, command), profiled(command, "--backend", name)] for name in LIBRARIES},
        "glibc, one core": [one_core + command, one_core + profiled(command)],
    }
    lines["jemalloc"].append(preloaded("jemalloc", command, "MALLOC_CONF=prof:true"))
    rows = {name: against_under_shell(bare, others, 5) for name, (bare, *others) in lines.items()}
    costs = {name: 1 / speedup(each[0]) for name, each in rows.items()}
    return costs | {"jemalloc's own sampler": 1 / speedup(rows["jemalloc"][1])}


def sampling() -> str:
    corpus = {name: workload(name, 1 if settings.quick else 3) for name in profiled_workloads()}
    if not settings.quick:
        corpus |= {name: workload(name, 3) for name in ["perl", "sqlite3", "frames"]}
        corpus |= {name: compiler(name) for name in ["g++", "clang++"]} | outside_corpus()
    rows: list[list[str]] = []
    for commands in [corpus] if settings.quick else [corpus, strangers()]:
        costs = []
        for name, command in commands.items():
            costs.append(profile_costs(command))
            rows.append([name, *(f"{cost:.2f}" for cost in costs[-1].values())])
            print(*rows[-1], file=sys.stderr)
        rows.append(
            [
                "Geometric mean",
                *(f"**{geometric_mean([each[name] for each in costs]):.3f}**" for name in costs[0]),
            ]
        )
    return table(["Time against the same allocator unprofiled", *costs[0]], rows)


def exact() -> str:
    rows = []
    for name in profiled_workloads():
        command = workload(name, 0.5)
        peers = [["heaptrack", "-o", "heaptrack-data", *command], ["memusage", *command]]
        own, sampled, heaptrack, memusage = against_under_shell(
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


def identity(site: Json) -> tuple[str, ...]:
    """One function of a library is a separate site under each of the program's own."""
    own = site["own_frame"] or site
    return site["function"], site["place"], own["function"], own["place"]


def accuracy() -> str:
    commands = {name: workload(name) for name in profiled_workloads()}
    commands["clang++"] = compiler("clang++")  # What g++ allocates depends on its addresses.
    for calls, label in [(1e6, "1M"), (1e8, "100M")]:
        commands[f"A small heap, {label} calls"] = [str(PROGRAMS / "heaps"), "small", str(int(calls))]
        commands[f"Late leaks, {label} calls"] = [str(PROGRAMS / "heaps"), "late-leaks", str(int(calls))]
    rows = []
    for name, command in commands.items():
        truth = report_of(command, "--exact")
        totals = {
            "allocations": "allocations",
            "bytes": "allocated_bytes",
            "peak": "peak_bytes",
            "leaked": "leaked_bytes",
        }
        errors, totals_covered, sites_covered = [], [], []
        for _ in range(settings.rounds(20)):
            report = report_of(command)
            for metric in ["peak", "leaked"]:
                actual, found = (each["totals"][f"{metric}_bytes"] for each in [truth, report])
                errors += [abs(found - actual) / actual] if actual >= 4096 else []
                totals_covered.append(abs(found - actual) <= report["totals"][f"{metric}_margin_bytes"])
            sampled = {identity(site): site for site in report["sites"]}
            for site in truth["sites"]:
                for metric, total in totals.items():
                    actual = site[metric]["estimate"]
                    found = sampled.get(identity(site), {}).get(metric, {"estimate": 0, "margin": 0})
                    if actual > truth["totals"][total] / 100:
                        sites_covered.append(abs(found["estimate"] - actual) <= found["margin"])
        rows.append(
            [
                name,
                f"{max(errors):.1%}",
                *(f"{sum(held)} of {len(held)}" for held in [totals_covered, sites_covered]),
            ]
        )
    return table(
        [
            "Sampled against exact",
            "Worst error of peak or leaked",
            "Their error bars that hold",
            "Those of sites over 1%",
        ],
        rows,
    )


def saving() -> str:
    """Profiles made with --exact, of stacks that are 25 frames deep."""

    def cost(command: Command) -> list[float]:
        return [
            float(word) for word in capture(["/usr/bin/time", "-f", "%e %M", *command]).stderr.split()[-2:]
        ]

    rows = []
    for stacks in [20_000, 200_000]:
        saved = min(
            cost(profiled([str(PROGRAMS / "heaps"), "stacks", str(stacks)], "--exact")) for _ in range(3)
        )
        read = min(cost([ALLOCSWAP, "report", "bench.profile"]) for _ in range(3))
        size = (SCRATCH / "bench.profile").stat().st_size
        rows.append(
            [
                f"{stacks:,}",
                f"{size / 1000:,.0f} kB",
                *(f"{seconds:.2f} s, {mib(kib * 1024)}" for seconds, kib in [saved, read]),
            ]
        )
    return table(["Call stacks", "File", "Running, saving and reporting", "Reading and reporting"], rows)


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
