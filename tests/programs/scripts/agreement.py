"""Holds a profile against what the interpreter itself reported.

  agreement.py stacks PROFILE FILE   prints the share of the samples under varied.* whose stack is in FILE
  agreement.py bytes PROFILE FILE    prints the lines of FILE that have over 5% of it, with our live bytes
"""
import gzip
import itertools
import json
import math
import os
import sys
from collections import Counter
from typing import Any, Iterable, Iterator


def sites_in(path: str) -> Iterator[tuple[list[tuple[str, str]], list[float]]]:
    """The function and the place of each interpreted frame, and the figures."""
    with gzip.open(path) as file:
        profile = json.load(file)
    stack: list[int] = []
    for _process, inner, figures, shared, *_ in profile["sites"]:
        stack = inner + stack[len(stack) - shared :]
        places = [profile["locations"][index] for index in stack]
        lines = [place[4][0] for place in places if place[0] == 0 and place[4][0][1]]
        yield [(function, f"{file}:{line}") for function, file, line in lines], figures


def plain(places: Iterable[str]) -> tuple[str, ...]:
    """Ruby's own list gives a method in C its caller's place, and from 3.4 one in <internal:> too."""
    kept = (os.path.basename(place) for place in places if not place.startswith("<internal:"))
    return tuple(place for place, _ in itertools.groupby(kept) if not place.startswith(":"))


def share_that_agrees(profile: str, reported: list[list[str]]) -> dict[str, Any]:
    known = {plain(stack) for stack in reported}
    counts: Counter[bool] = Counter()
    misses: Counter[tuple[str, ...]] = Counter()
    for frames, figures in sites_in(profile):
        if not any("varied." in place and function in ("main", "work") for function, place in frames):
            continue
        stack = plain(place for _, place in frames)
        counts[stack in known] += int(figures[0])
        misses[stack] += 0 if stack in known else int(figures[0])
    return {
        "samples": counts.total(),
        "share": counts[True] / counts.total(),
        "misses": (+misses).most_common(3),
    }


def bytes_by_line(profile: str, reported: dict[str, int]) -> list[dict[str, Any]]:
    live = {place: [0.0, 0.0] for place, size in reported.items() if size > sum(reported.values()) / 20}
    for frames, figures in sites_in(profile):
        if frames and frames[0][1] in live:
            live[frames[0][1]][0] += figures[7]
            live[frames[0][1]][1] += figures[8]
    return [
        {"place": place, "theirs": reported[place], "ours": size, "margin": 1.96 * math.sqrt(variance)}
        for place, (size, variance) in live.items()
    ]


with open(sys.argv[3]) as text:
    compare: Any = share_that_agrees if sys.argv[1] == "stacks" else bytes_by_line
    print(json.dumps(compare(sys.argv[2], json.load(text))))
