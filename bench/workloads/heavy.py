"""Three jobs that do little but allocate. It takes the name of one, and how often to do it."""
import ast
import json
import sys
from pathlib import Path
from typing import Any


def documents() -> None:
    rows = [{"id": number, "name": f"user {number}", "tags": ["a", "b"]} for number in range(2000)]
    for _ in range(350):
        rows = json.loads(json.dumps(rows))


def syntax() -> None:
    for path in sorted(Path(ast.__file__).parent.glob("[a-p]*.py")):
        ast.unparse(ast.parse(path.read_bytes()))


def words() -> None:
    index: dict[str, Any] = {}
    for number in range(450_000):
        for word in f"a{number % 5000} b{number % 70_000} c{number}".upper().split():
            index.setdefault(word, []).append((number, len(word)))


for _ in range(int(sys.argv[2])):
    {"documents": documents, "syntax": syntax, "words": words}[sys.argv[1]]()
