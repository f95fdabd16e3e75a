"""A trial on live traffic: --split, and compare --prometheus."""
import http.client
import json
import math
import random
import re
import subprocess
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Iterator

from harness import (
    ALLOCSWAP,
    BUILD,
    SCRATCH,
    SOURCE,
    WORKLOADS,
    Command,
    Json,
    against,
    capture,
    measure,
    show_cost,
    show_speedup,
    swapped,
    table,
    workload,
)
from production import free_port


def ask(host: str, port: int, path: str) -> bool:
    with suppress(OSError, http.client.HTTPException):
        connection = http.client.HTTPConnection(host, port, timeout=5)
        connection.request("GET", path, headers={"Connection": "close"})
        response = connection.getresponse()
        response.read()
        return response.status == 200
    return False


@contextmanager
def prometheus(folder: Path, configuration: Json) -> Iterator[str]:
    port = free_port()
    (folder / "configuration.yml").write_text(json.dumps(configuration))
    options = [
        f"--config.file={folder}/configuration.yml",
        f"--storage.tsdb.path={folder}",
        f"--web.listen-address=127.0.0.1:{port}",
    ]
    with subprocess.Popen(["prometheus", *options], stderr=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None and not ask("127.0.0.1", port, "/-/ready"):
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.terminate()


def judge(url: str, *options: str, prefix: Command = []) -> Json:
    capture([*prefix, ALLOCSWAP, "compare", "--prometheus", url, "--export-json", "trial.json", *options])
    result: Json = json.loads((SCRATCH / "trial.json").read_text())
    return result


def puma(address: str) -> Command:
    return ["puma", "-q", "-t", "4:4", "-b", f"tcp://{address}", str(WORKLOADS / "counted.ru")]


def burst(address: str) -> Command:
    """What an allocator gains depends on how requests come, so the trial and its check get the same."""
    return ["ab", "-q", "-n", "24", "-c", "2", f"http://{address}/"]


def keep_instance(host: str, ports: tuple[int, int], arms: str, until: float) -> None:
    """It is restarted at random, and has a load of its own that also follows the fleet's."""
    usual_rate = random.uniform(0.4, 0.8)
    while time.time() < until:
        line = [
            ALLOCSWAP,
            "--split",
            arms,
            "--listen",
            f"{host}:{ports[0]}",
            "--",
            *puma(f"{host}:{ports[1]}"),
        ]
        ends = min(time.time() + random.uniform(20, 40), until)
        with subprocess.Popen(line, stdout=subprocess.DEVNULL) as instance:
            while (began := time.time()) < ends:
                subprocess.run(burst(f"{host}:{ports[1]}"), capture_output=True)
                time.sleep(max(began + 1 / usual_rate / (1 + 0.3 * math.sin(began / 15)) - time.time(), 0))
            instance.terminate()


def live_trial() -> str:
    """Two trials of twelve instances of puma each, for five minutes, beside servers side by side."""
    trials = {"different": "stock,tcmalloc", "identical": "stock,glibc"}
    hosts = {
        job: [f"127.0.{index + 1}.{number + 1}" for number in range(12)] for index, job in enumerate(trials)
    }
    ports = free_port(), free_port()
    scrapes = [
        {"job_name": job + suffix, "static_configs": [{"targets": [f"{host}:{port}" for host in hosts[job]]}]}
        for job in trials
        for suffix, port in zip(["", "-app"], ports)
    ]
    configuration = {"global": {"scrape_interval": "1s"}, "scrape_configs": scrapes}
    with tempfile.TemporaryDirectory() as folder, prometheus(Path(folder), configuration) as url:
        until = time.time() + 300
        with ThreadPoolExecutor(24) as pool:
            list(
                pool.map(
                    lambda each: keep_instance(each[1], ports, trials[each[0]], until),
                    [(job, host) for job in trials for host in hosts[job]],
                )
            )
        results = {
            f"A trial of `{arms}`": judge(url, "--select", f'job="{job}"', "--work", "requests_total")
            for job, arms in trials.items()
        }
    load = ["--side-by-side", "-b", "tcmalloc", "--load", " ".join(burst("127.0.0.1:{port}"))]
    results["`--side-by-side`, with tcmalloc"] = measure("compare", load, puma("127.0.0.1:{port}"))
    rows = [
        [
            name,
            sum(row.get("starts", 0) for row in result["results"]) or "",
            show_speedup(result["results"][1]),
            result["advice"][-1].split(". ")[0],
        ]
        for name, result in results.items()
    ]
    return table(["puma", "Starts", "Gain in CPU", "Answer"], rows)


def simulated_fleets() -> str:
    said = capture(
        [str(BUILD / "tests" / "allocswap-tests"), "--no-skip", "-tc=fleet: the same on 400*"]
    ).stdout
    counts = re.findall(r" in (\d+)", said[said.index("of 400 fleets") :].splitlines()[0])
    cases = [
        "Identical arms ever get a false verdict",
        "A gain of 3% is recommended within three days",
        "Its interval ever misses in those days",
        "An arm that gains 10%, but leaks until it is killed, is ever recommended",
    ]
    return table(["Simulated fleets", "Of 400"], zip(cases, counts))


def large_fleets() -> str:
    rows = []
    for instances in [100, 1000]:
        with tempfile.TemporaryDirectory(dir=SCRATCH) as folder:
            capture(
                [
                    "python3",
                    str(SOURCE / "tests" / "programs" / "backfill.py"),
                    folder,
                    str(instances),
                    "168",
                    "60",
                ]
            )
            with prometheus(Path(folder), {}) as url:
                result = judge(
                    url, "--work", "requests_total", prefix=["/usr/bin/time", "-o", "cost", "-f", "%e %M"]
                )
        seconds, kib = (SCRATCH / "cost").read_text().split()
        mimalloc = next(row for row in result["results"] if row["name"] == "mimalloc")
        rows.append(
            [
                f"{instances:,}",
                f"{float(seconds):.1f} s",
                f"{int(kib) / 1024:.0f} MiB",
                show_speedup(mimalloc),
            ]
        )
    return table(["Instances", "Time", "Memory", "A true gain of 1.06"], rows)


def split_cost() -> str:
    port, done, command = free_port(), threading.Event(), workload("sqlite3", 32)

    def scrape() -> None:
        while not done.wait(15):
            ask("127.0.0.1", port, "/metrics")

    threading.Thread(target=scrape, daemon=True).start()
    row = against(
        swapped("mimalloc", command),
        [[ALLOCSWAP, "--split", "mimalloc", "--listen", f":{port}", "--", *command]],
        16,
        "sequential",  # The server of the metrics would run on in lockstep.
    )[0]
    done.set()
    return table(
        ["Time against a plain swap", "Measured"],
        [["sqlite3 under `--split`, scraped every 15 s", show_cost(row)]],
    )
