"""How large and how quick the page of a large profile is."""
import json
import os
import shutil
import statistics
import subprocess
from pathlib import Path
from typing import Any

from harness import ALLOCSWAP, SCRATCH, Json, capture, settings, table

SOURCE_FILE = """#include <filesystem>
#include <ranges>
#include <regex>
int main() { return std::regex_match("aa", std::regex("a+")); }
"""
# Until the frame after the work has been drawn.
DRAWN = "await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));"


class Browser:
    """Chromium, through its DevTools pipe."""

    def __init__(self, width: int = 1600, height: int = 1000) -> None:
        program = shutil.which("chromium-headless-shell") or "chromium"
        options = ["--headless", "--remote-debugging-pipe", f"--user-data-dir={SCRATCH / 'browser'}"]
        self.process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 >/dev/null 2>&1', "sh", program, *options]
            + (["--no-sandbox"] if os.geteuid() == 0 else []),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
        )
        self.unread = b""
        self.session: Json = {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", **target, flatten=True)
        self.call("Page.enable")
        self.call(
            "Emulation.setDeviceMetricsOverride",
            width=width,
            height=height,
            deviceScaleFactor=1,
            mobile=False,
        )

    def receive(self) -> Json:
        assert self.process.stdout
        while b"\0" not in self.unread:
            if not (more := self.process.stdout.read(1 << 20)):
                raise SystemExit("Chromium has ended")
            self.unread += more
        message, self.unread = self.unread.split(b"\0", 1)
        return dict(json.loads(message))

    def call(self, method: str, **parameters: object) -> Json:
        assert self.process.stdin
        request = {"id": 1, "method": method, "params": parameters, **self.session}
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        while "id" not in (reply := self.receive()):
            pass
        if "error" in reply or "exceptionDetails" in reply["result"]:
            raise SystemExit(f"{method}: {reply}")
        return dict(reply["result"])

    def open(self, page: Path) -> None:
        self.call("Page.navigate", url=page.as_uri())
        while self.receive().get("method") != "Page.loadEventFired":
            pass

    def evaluate(self, script: str) -> Any:
        reply = self.call(
            "Runtime.evaluate",
            expression=f"(async () => {{{script}}})()",
            awaitPromise=True,
            returnByValue=True,
        )
        return reply["result"].get("value")

    def close(self) -> None:
        self.session = {}
        self.call("Browser.close")
        self.process.wait()


def time_search(browser: Browser, words: str) -> float:
    return float(
        browser.evaluate(
            f"""const start = performance.now();
            byId("search").value = {json.dumps(words)};
            byId("search").dispatchEvent(new Event("input"));
            {DRAWN} return performance.now() - start;"""
        )
    )


def pages() -> str:
    """Exact profiles of g++. Each opening is in a new browser, and each letter of three names is a search."""
    (SCRATCH / "regex.cpp").write_text(SOURCE_FILE)
    page, rows = SCRATCH / "compiler.html", []
    for option in ["-fsyntax-only", "-O0", "-O2"]:
        compiler = ["g++", "-std=c++20", option, "-c", "regex.cpp"]
        capture([ALLOCSWAP, "profile", "--exact", "-o", "compiler.profile", "--", *compiler])
        capture([ALLOCSWAP, "report", "compiler.profile", "-o", str(page)])
        openings, searches = [], []
        for _ in range(settings.rounds(5)):
            browser = Browser()
            browser.open(page)
            openings.append(browser.evaluate(f"await page; {DRAWN} return performance.now();"))
            for name in ["c_parse_file", "tsubst_expr", "xcalloc"]:
                searches += [time_search(browser, name[:length]) for length in range(1, len(name) + 1)]
            stacks, summed = browser.evaluate(
                """return [(await page).stacks.count, byId("legend").textContent.match(/: (.*) of the alloc/)?.[1]];"""
            )
            browser.close()
        rows.append(
            [
                f"`{option}`",
                f"{stacks:,}",
                summed or "none",
                f"{page.stat().st_size / 1e6:.1f} MB",
                f"{statistics.median(openings):.0f} ms",
                f"{statistics.median(searches):.0f} ms",
                f"{statistics.quantiles(searches, n=20)[-1]:.0f} ms",
            ]
        )
    return table(
        ["g++", "Stacks", "Calls in summed stacks", "Page", "Drawn", "A search", "95th percentile"], rows
    )
