"""Whether the recorder's walk of a stack gives the same frames as libunwind's."""
import json

from harness import ALLOCSWAP, BUILD, CORPUS, SCRATCH, SOURCE, Command, capture, table, workload

STACKS_OF_EACH = 15_000


def agreement(command: Command, stride: int, on_arm: bool) -> tuple[int, int]:
    """How many stacks are the same, and how many were compared."""
    build = SOURCE / "build-arm64" if on_arm else BUILD
    told = SCRATCH / "oracle.txt"
    told.unlink(missing_ok=True)
    capture(
        ([str(SOURCE / "scripts" / "cross"), "arm64", "--"] if on_arm else [])
        + ["env", f"ORACLE_FILE={told}", f"ORACLE_STACKS={STACKS_OF_EACH}", f"ORACLE_STRIDE={stride}"]
        + [f"LD_PRELOAD={build}/tests/programs/liboracle.so", command[0].replace(str(BUILD), str(build))]
        + command[1:]
    )
    *differences, counts = told.read_text().splitlines()
    print(*differences, sep="\n", end="\n" if differences else "")
    same, different = map(int, counts.split())
    return same, same + different


def unwinders() -> str:
    """A preload walks up to 15,000 stacks of each program both ways: with our unwinder and with libunwind."""
    rows, totals = [], {False: [0, 0], True: [0, 0]}
    for name in CORPUS:
        command = workload(name)
        capture([ALLOCSWAP, "--stats", "--export-json", "counts.json", "--", *command])
        counts = json.loads((SCRATCH / "counts.json").read_text())["allocations_by_function"]
        calls = sum(counts[function]["calls"] for function in ("malloc", "realloc") if function in counts)
        cells = []
        for on_arm, total in totals.items():
            if on_arm and name == "clang":
                cells.append("not run")
                continue
            # Odd, so that it does not keep step with a loop of two calls.
            same, compared = agreement(command, calls // STACKS_OF_EACH | 1, on_arm)
            cells.append(f"{same:,} of {compared:,}")
            total[:] = total[0] + same, total[1] + compared
        rows.append([name, *cells])
    rows.append(["All", *(f"**{same / count:.2%}** of {count:,}" for same, count in totals.values())])
    return table(["Stacks that agree", "x86-64", "Arm, emulated"], rows)
