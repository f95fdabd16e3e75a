"""What swapping and counting cost."""
from harness import (
    BUILD,
    SCRATCH,
    Command,
    Json,
    against,
    against_under_shell,
    capture,
    geometric_mean,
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


def preloaded(backend: str, command: Command, *variables: str) -> Command:
    return ["env", f"LD_PRELOAD={LIBRARIES[backend]}", *variables, *command]


def mean_cost(rows: list[Json]) -> str:
    return f"**{1 / geometric_mean([speedup(row) for row in rows]):.3f}**"


def swap() -> str:
    rows: list[list[str]] = []
    for backend in LIBRARIES if not settings.quick else ["mimalloc"]:
        rows.append([backend])
        for name in ["jq", "lua", "mesh"]:
            command = workload(name, 0.5)
            rows[-1].append(
                show_cost(against(preloaded(backend, command), [swapped(backend, command)], 120)[0])
            )
    return table(["Time against a bare preload", "jq", "lua", "mesh"], rows)


def cost_of_checking(program: str) -> str:
    command = [str(BUILD / "bench" / "failed_exec"), program]
    bare, checked = (
        float(capture(line).stdout) for line in [preloaded("jemalloc", command), swapped("jemalloc", command)]
    )
    return f"{(checked - bare) / 1e3:+.3f} ms"


def added_time(without: Json, row: Json) -> str:
    return f"{(row['median'] - without['median']) * 1e3:+.1f} ms"


def startup() -> str:
    settings.quick, quick = False, settings.quick
    plain = against(preloaded("mimalloc", ["true"]), [swapped("mimalloc", ["true"])], 400, "sequential")[0]
    jq = ["jq", "-n", "1"]
    without, direct = against(
        jq, [swapped("mimalloc", jq), swapped("mimalloc+direct", jq)], 150, "sequential"
    )
    uncounted, counted = against(
        ["true"], [swapped("glibc", ["true"]), swapped("glibc", ["true"], "--stats")], 150, "sequential"
    )
    settings.quick = quick
    return table(
        ["Start-up", "Measured"],
        [
            ["`allocswap -b mimalloc true` against `env LD_PRELOAD=... true`", show_cost(plain)],
            ["Checking a child at `exec`: `true`", cost_of_checking("/bin/true")],
            ["The same for `perl`, which is 100 times as large", cost_of_checking("/usr/bin/perl")],
            ["`+direct` on `jq -n 1`, with a warm cache", added_time(without, direct)],
            ["`--stats` on `true`, with its report", added_time(uncounted, counted)],
        ],
    )


def short_processes() -> str:
    folder = SCRATCH / "small-build"
    folder.mkdir(exist_ok=True)
    names = [f"f{number}" for number in range(40)]
    for name in names:
        (folder / f"{name}.c").write_text(
            f"#include <stdio.h>\nint {name}(void) {{ return puts(__func__); }}\n"
        )
    (folder / "Makefile").write_text(f"all: {' '.join(names)}\n%: %.c\n\tgcc -O2 -c $< -o /dev/null\n")
    commands = {
        "`make` of 40 small C files": ["make", "-s", "-C", str(folder)],
        "A shell loop of 400 processes": [
            "sh",
            "-c",
            "for _ in $(seq 200); do /bin/echo a | sed s/a/b/; done",
        ],
    }
    rows = [
        [name]
        + [
            show_cost(against(preloaded(backend, command), [swapped(backend, command)], 20)[0])
            for backend in ["jemalloc", "mimalloc"]
        ]
        for name, command in commands.items()
    ]
    return table(["Many short processes, against a bare preload", "jemalloc", "mimalloc"], rows)


def stats() -> str:
    rows = []
    for backend in ["glibc", "mimalloc"]:
        commands = [workload(name) for name in ["jq", "lua", "mesh"]]
        costs = [
            against_under_shell(swapped(backend, command), [swapped(backend, command, "--stats")], 30)[0]
            for command in commands
        ]
        rows.append([backend, *map(show_cost, costs), mean_cost(costs)])
    return table(["Time against uncounted", "jq", "lua", "mesh", "Geometric mean"], rows)
