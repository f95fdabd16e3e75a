"""Attaching to stock servers under load, and being scraped."""
import json
import os
import re
import socket
import statistics
import subprocess
import tempfile
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator, NamedTuple

from attaching import attached_report, patient, time_work
from harness import ALLOCSWAP, BUILD, Command, capture, settings, table

NGINX = """daemon off; pid pid; worker_processes 2; events {}
http {
  access_log off; client_body_temp_path .; proxy_temp_path .;
  fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
  server { listen 127.0.0.1:PORT; return 200 "hello $request_uri"; }
}"""
APP = """import json
def app(environ, start_response):
    start_response("200 OK", [])
    return [json.dumps([{"id": n, "name": str(n)} for n in range(500)]).encode()]
"""
QUIETLY = ["sh", "-c", 'exec "$@" 2>/dev/null', "sh"]
WRK = "wrk -t1 -c8 -dSECONDSs http://127.0.0.1:PORT/"


class Server(NamedTuple):
    """Three lines for a shell."""

    prepare: str
    serve: str
    load: str

    def at(self, port: int, seconds: int) -> "Server":
        return Server(*(line.replace("PORT", str(port)).replace("SECONDS", str(seconds)) for line in self))


SERVERS = {
    "PostgreSQL": Server(
        "initdb --auth=trust -U bench data && pg_ctl -D data -o \"-h '' -k $PWD\" -l log start && "
        'pgbench -h "$PWD" -U bench -i postgres && pg_ctl -D data stop',
        "postgres -D data -h 127.0.0.1 -p PORT -k ''",
        "pgbench -h 127.0.0.1 -p PORT -U bench -n -c 4 -T SECONDS postgres",
    ),
    "nginx": Server(f"echo '{NGINX}' >nginx.conf", 'nginx -p "$PWD" -c nginx.conf -e stderr', WRK),
    "gunicorn": Server(f"echo '{APP}' >app.py", "gunicorn --bind 127.0.0.1:PORT --workers 2 app:app", WRK),
}


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def get(port: int, path: str) -> bytes:
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
        f"http://127.0.0.1:{port}{path}"
    ) as answer:
        return bytes(answer.read())


@contextmanager
def running(command: Command, folder: str) -> Iterator["subprocess.Popen[bytes]"]:
    with subprocess.Popen(
        command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        try:
            time.sleep(2)
            yield process
        finally:
            process.terminate()


def failures_in(load_output: str) -> list[str]:
    return re.findall(r"Socket errors.*|Non-2xx.*| 0 requests|failed transactions: [1-9].*", load_output)


def attached_server(name: str, folder: str) -> list[object]:
    # Some servers refuse to run as root, and another user may not be able to enter the build folder.
    as_user = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"] if os.getuid() == 0 else []
    path = os.environ["PATH"].replace(str(BUILD), folder)
    prepare, serve, load = SERVERS[name].at(free_port(), seconds=8)
    shell = [*as_user, "env", f"PATH={path}", "sh", "-c"]
    capture([*shell, prepare], folder)
    with running([*shell, f"exec {serve}"], folder) as server, ThreadPoolExecutor(1) as pool:
        loading = pool.submit(capture, [*shell, load], folder)
        time.sleep(1)
        report = attached_report(server.pid, 5)
        failures = failures_in(loading.result().stdout)
        assert server.poll() is None
    *refusals, pause = report["notes"]
    return [
        name,
        len(report["processes"]),
        f"{report['totals']['allocations']:,}",
        f"`{report['verdict']}`",
        pause.partition("at most ")[2].rstrip("."),
        " ".join(failures + refusals) or "none",
    ]


def attached_servers() -> str:
    with tempfile.TemporaryDirectory() as folder:
        capture(["cp", "-a", str(BUILD / "servers"), folder])
        os.chmod(folder, 0o777)
        rows = [attached_server(name, folder) for name in SERVERS]
    return table(
        ["Attached for 5 s", "Processes", "Allocations", "Verdict", "Longest pause", "Errors or refusals"],
        rows,
    )


def check_collectors(port: int) -> None:
    """Fails unless Prometheus and Go's own tools take what is served."""
    subprocess.run(["promtool", "check", "metrics"], input=get(port, "/metrics"), check=True)
    for name in ["heap", "allocs", "allocs?seconds=1"]:
        capture(["go", "tool", "pprof", "-top", f"http://127.0.0.1:{port}/debug/pprof/{name}"])
    job = {"job_name": "app", "scrape_interval": "1s", "static_configs": [{"targets": [f"127.0.0.1:{port}"]}]}
    web = free_port()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "config").write_text(json.dumps({"scrape_configs": [job]}))
        with running(
            [
                "prometheus",
                "--config.file=config",
                "--storage.tsdb.path=data",
                f"--web.listen-address=127.0.0.1:{web}",
            ],
            folder,
        ):
            time.sleep(8)
            assert json.loads(get(web, "/api/v1/query?query=allocswap_allocations_total"))["data"]["result"]


def scrapes() -> str:
    """The same work is timed with and without a scrape. Prometheus, promtool and pprof must accept it all."""
    rows = []
    for mode, paths in [
        (["--stats"], ["/metrics"]),
        (["profile", "-o", "scraped.profile"], ["/metrics", "/debug/pprof/heap"]),
    ]:
        port = free_port()
        with patient(
            "on-request", [*QUIETLY, ALLOCSWAP, *mode, "--listen", f":{port}"]
        ) as process, ThreadPoolExecutor(1) as pool:
            time_work(process, 10_000)
            if mode[0] == "profile":
                check_collectors(port)
            for path in paths:
                started = time.monotonic()
                get(port, path)
                answer_seconds = time.monotonic() - started
                rounds = int(2 * max(answer_seconds, 0.01) * 1000 / time_work(process, 1000))
                losses = []
                for _ in range(settings.rounds(200)):
                    scrape = pool.submit(get, port, path)
                    scraped = time_work(process, rounds)
                    scrape.result()
                    losses.append(scraped - time_work(process, rounds))
                rows.append(
                    [
                        f"`{mode[0]}`",
                        f"`{path}`",
                        f"{answer_seconds * 1000:.0f} ms",
                        f"{statistics.median(losses):.2%}",
                    ]
                )
    return table(["Mode", "Path", "Time to answer", "The program's loss, at one scrape a second"], rows)
