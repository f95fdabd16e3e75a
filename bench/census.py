"""Whether the census is right on stock programs, and what it costs."""
import json
import math
import os
import re
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator

from diagnosing import BACKENDS
from harness import ALLOCSWAP, PROGRAMS, SCRATCH, WORKLOADS, Command, Json, capture, settings, table, words
from production import APP, SERVERS, Server, free_port, running

LOSSES = str(PROGRAMS / "losses")
SECONDS = 30
# A few dozen requests a second, so that many servers fit on two cores.
BROWSE = "timeout SECONDS sh -c 'while ab -qk -n 20 -c 2 http://127.0.0.1:PORT/; do sleep 0.3; done'"
NODE = """require("http").createServer((request, reply) =>
  reply.end(require("zlib").gzipSync(Buffer.alloc(50000, 1)))).listen(PORT, "127.0.0.1")"""
GO = """package main
import ("fmt"; "net/http")
func main() { http.ListenAndServe("127.0.0.1:PORT", http.HandlerFunc(
  func(reply http.ResponseWriter, request *http.Request) { fmt.Fprint(reply, make([]int, 2000)) })) }"""
JAVA = """import com.sun.net.httpserver.*;
class App { public static void main(String[] words) throws Exception {
  var server = HttpServer.create(new java.net.InetSocketAddress("127.0.0.1", PORT), 0);
  server.createContext("/", exchange -> { exchange.sendResponseHeaders(200, 0);
    try (var out = new java.util.zip.GZIPOutputStream(exchange.getResponseBody())) { out.write(new byte[50000]); } });
  server.start(); } }"""
STORE = (
    'for n in $(seq SECONDS); do seq -f "set k$n-%g 0 0 400 noreply" 2000 | sed "s/$/\\r\\n$(printf %0400d 0)\\r/" | '
    "bash -c 'cat >/dev/tcp/127.0.0.1/PORT'; sleep 1; done"
)
HEALTHY = {
    "Python": SERVERS["gunicorn"]._replace(load=BROWSE),
    "Ruby": Server(
        f"echo {shlex.quote((WORKLOADS / 'app.ru').read_text())} >app.ru",
        "puma -q -t 4:4 -b tcp://127.0.0.1:PORT app.ru",
        BROWSE,
    ),
    "Node": Server(f"echo '{NODE}' >app.js", "node app.js", BROWSE),
    "Java": Server(f"echo '{JAVA}' >App.java && javac App.java", "java App", BROWSE),
    "Go": Server(f"echo '{GO}' >app.go && HOME=$PWD go build app.go", "./app", BROWSE),
    "memcached": Server("true", "memcached -l 127.0.0.1 -p PORT -m 16", STORE),
    "redis": Server(
        "true",
        "redis-server --bind 127.0.0.1 --port PORT --save ''",
        "for n in $(seq SECONDS); do redis-benchmark -q -p PORT -n 500 -r 5000 -d 200 -t set,get,lpush,lpop,sadd; sleep 1; done",
    ),
    "nginx": SERVERS["nginx"]._replace(load=BROWSE),
    "PostgreSQL": SERVERS["PostgreSQL"]._replace(load=SERVERS["PostgreSQL"].load + " -R 30"),
}


def report_in(path: Path) -> Json:
    report: Json = json.loads(capture([ALLOCSWAP, "report", str(path), "--format", "json"]).stdout)
    return report


def timed(command: Command) -> tuple[float, str]:
    started = time.monotonic()
    done = subprocess.run(
        command, cwd=SCRATCH, stdin=subprocess.DEVNULL, capture_output=True, errors="replace"
    )
    return time.monotonic() - started, done.stderr


def against_valgrind() -> str:
    """Lost bytes under --leaks, beside valgrind's definitely and indirectly lost, and its possibly lost."""
    text = words(1)
    (SCRATCH / "main.c").write_text("int main(void) { return 0; }\n")
    (SCRATCH / "small.dot").write_text("digraph { a -> b -> c; a -> c }\n")
    capture(["cc", "-c", "-save-temps", "main.c"])
    commands = [
        ["sort", text],
        ["tar", "cf", "/dev/null", text],
        ["as", "main.s", "-o", "again.o"],
        ["ld", "-r", "main.o", "-o", "again.o"],
        ["dot", "-Tsvg", "small.dot"],
        ["perl", "-e", "$h{$_} = [$_] for 1..50000"],
        ["ruby", "-e", "(1..100000).map(&:to_s)"],
        ["/usr/bin/python3", "-c", "import json, ssl; json.dumps(list(range(99999)))"],
        ["gawk", "{ count[$1]++ }", text],
        ["vim", "-u", "NONE", "-n", "-es", "-c", "sort", "-c", "q!", text],
        ["tclsh", "/dev/null"],
        ["php", "-r", "echo 1;"],
    ]
    rows = []
    for command in commands:
        ours, _ = timed([ALLOCSWAP, "profile", "--leaks", "-o", "leaks.profile", "--", *command])
        theirs, log = timed(["valgrind", "--leak-check=summary", *command])
        found = {
            kind: int(size.replace(",", "")) for kind, size in re.findall(r"(\w+) lost: ([\d,]+) bytes", log)
        }
        rows.append(
            [
                Path(command[0]).name,
                f"{report_in(SCRATCH / 'leaks.profile')['totals']['lost_bytes']:,}",
                f"{found.get('definitely', 0) + found.get('indirectly', 0):,}",
                f"{found.get('possibly', 0):,}",
                f"{ours:.2f} s",
                f"{theirs:.2f} s",
            ]
        )
    return table(["Program", "Lost bytes", "valgrind's", 'Its "possibly"', "Our time", "Its time"], rows)


def serve_and_profile(name: str, is_attached: bool, runs: int, copy: Path) -> list[Json]:
    """Some servers refuse to run as root. The profiler keeps its rights, and so can read them."""
    as_user = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"] if os.getuid() == 0 else []
    path = os.environ["PATH"].replace(str(Path(ALLOCSWAP).parent), str(copy))
    shell = [*as_user, "env", f"PATH={path}", "sh", "-c"]
    prepare, serve, load = HEALTHY[name].at(free_port(), SECONDS)
    reports = []
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        capture([*shell, prepare], folder)
        profile = [str(copy / "allocswap"), "profile", "-o", "run.profile"]
        for _ in range(runs):
            launch = [*as_user, *profile, "--", *shell[len(as_user) :]] if not is_attached else shell
            with running([*launch, f"exec {serve}"], folder) as server:
                time.sleep(6)
                with subprocess.Popen(
                    [*shell, load], cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
                ):
                    if is_attached:
                        capture([*profile, "--pid", str(server.pid), "--duration", str(SECONDS)], folder)
            reports.append(report_in(Path(folder, "run.profile")))
    return reports


def healthy_services() -> str:
    """All run at once, under a light load. Launched, the profiler is the server's user, and attached it is ours."""
    jobs = [(name, is_attached) for name in HEALTHY for is_attached in [False, True]]
    with tempfile.TemporaryDirectory() as copy, ThreadPoolExecutor(len(jobs)) as pool:
        capture(
            ["sh", "-c", f"cp -r allocswap allocswap-tools servers {copy} && cp --parents shim/*.so {copy}"],
            Path(ALLOCSWAP).parent,
        )
        os.chmod(copy, 0o755)
        results = list(
            pool.map(lambda job: serve_and_profile(job[0], job[1], settings.rounds(5), Path(copy)), jobs)
        )

    def summary(reports: list[Json]) -> str:
        for report in reports:
            print(report["command"][-40:], report["census"], report["findings"][:1], file=sys.stderr)
        lost = [
            report["totals"]["lost_bytes"] for report in reports if report["totals"]["lost_bytes"] is not None
        ]
        verdicts = ", ".join(f"`{verdict}`" for verdict in sorted({report["verdict"] for report in reports}))
        return f"{verdicts}; " + (f"at most {max(lost):,} B lost" if lost else "not examined")

    rows = [
        [
            name,
            sum(report["verdict"] == "leak" for report in launched + attached),
            summary(launched),
            summary(attached),
        ]
        for name, launched, attached in zip(HEALTHY, results[::2], results[1::2])
    ]
    return table(["Server", "Leaks", "Launched", "Attached"], rows)


def leak_beside_cache() -> str:
    """A loss of 100 KiB a second beside a full cache of 1 GiB, for 30 s. Several runs share the machine."""

    def finds(backend: str) -> bool:
        with tempfile.TemporaryDirectory() as folder:
            line = [ALLOCSWAP, "profile", "-b", backend, "-o", "p", LOSSES, "beside-cache", "1024"]
            with subprocess.Popen(line, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as run:
                assert run.stdout and run.stdout.readline()
                time.sleep(SECONDS)
                Path(folder, "stop").touch()
            report = report_in(Path(folder, "p"))
        print(backend, report["verdict"], report["census"], file=sys.stderr)
        return bool(
            report["verdict"] == "leak" and "audit_request" in str(report["findings"][0]["site"]["callers"])
        )

    runs = settings.rounds(20)
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(finds, BACKENDS * runs))
    return table(
        ["Found, with its caller", *BACKENDS],
        [[f"Runs of {runs}", *(sum(found[at :: len(BACKENDS)]) for at in range(len(BACKENDS)))]],
    )


@contextmanager
def ready(*arguments: object) -> Iterator[int]:
    with tempfile.TemporaryDirectory() as folder:
        with subprocess.Popen([LOSSES, *map(str, arguments)], cwd=folder, stdout=subprocess.PIPE) as process:
            assert process.stdout and process.stdout.readline()
            yield process.pid
            Path(folder, "stop").touch()
            process.stdout.read()


def latencies() -> list[list[str]]:
    """The same load runs alone, beside passes, and beside a process that only spins, in turns."""
    port, keeper = free_port(), "kept = [bytes(1000) + b'1' for _ in range(1_000_000)]\n"
    (SCRATCH / "large.py").write_text(keeper + APP)
    load = ["wrk", "-t1", "-c2", "-d1s", "--latency", f"http://127.0.0.1:{port}/"]

    def tail_beside(line: str) -> float:
        with subprocess.Popen(["timeout", "9", "sh", "-c", f"while :; do {line}; done"]) as other:
            ((number, unit),) = re.findall(r"99% +([\d.]+)(\w+)", capture(load).stdout)
            other.terminate()
        return float(number) * {"us": 1e-3, "ms": 1, "s": 1e3}[unit]

    with running(["gunicorn", "--bind", f"127.0.0.1:{port}", "large:app"], str(SCRATCH)) as server:
        time.sleep(3)
        lines = {
            "A server's 99th percentile under wrk, with 1 GiB": "sleep 9",
            "The same during a pass": f"{shlex.quote(ALLOCSWAP)} inspect {server.pid} >/dev/null",
            "The same beside a process that only spins": ":",
        }
        rounds = [[tail_beside(line) for line in lines.values()] for _ in range(settings.rounds(60))]

    def rise(column: int) -> str:
        logs = [math.log(tails[column] / tails[0]) for tails in rounds]
        mean, margin = statistics.fmean(logs), 2 * statistics.stdev(logs) / math.sqrt(len(logs))
        return f"{math.exp(mean):.2f} times that ({math.exp(mean - margin):.2f} to {math.exp(mean + margin):.2f})"

    alone = f"{statistics.median(tails[0] for tails in rounds):.2f} ms"
    return [[name, rise(column) if column else alone] for column, name in enumerate(lines)]


def census_costs() -> str:
    """One pass of inspect over a tree whose nodes have 128 bytes and lie in no order. Each is the median of five."""
    rows = []
    for mebibytes in [102, 1024]:
        with ready("large-tree", mebibytes) as pid:
            runs = [timed(["/usr/bin/time", "-f", "%M", ALLOCSWAP, "inspect", str(pid)]) for _ in range(5)]
        seconds, peak = statistics.median(run[0] for run in runs), int(runs[0][1]) / 1024
        rows.append(
            [
                f"A pass over {mebibytes:,} MiB in {mebibytes * 8192:,} blocks",
                f"{seconds:.2f} s, and {peak:.0f} MiB of ours",
            ]
        )
    return table(["Cost", "Measured"], rows + latencies())
