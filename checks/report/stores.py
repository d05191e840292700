"""Stores for the report to be made of, filled through the real binary, with a mock provider on loopback."""

import json
import os
import sqlite3
import subprocess
import threading
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

#: The mock refuses a request that holds this word, with what follows it, up to a `|`, as the category.
REFUSED = "REFUSE:"
SECRET = "withheld-7c1e90"

Turn = Callable[[str, str], None]


class Store:
    def __init__(self, binary: Path, root: Path) -> None:
        root.mkdir()
        self.binary, self.root = binary, root
        self.env = {"PATH": os.environ["PATH"], "HOME": str(root), "TOOLSPOOL_STORE": str(root / "store")}

    def run(self, *arguments: str, check: bool = True) -> str:
        command = [str(self.binary), *arguments]
        return subprocess.run(command, env=self.env, cwd=self.root, check=check, capture_output=True).stdout.decode()

    def keep(self, name: str, text: str) -> dict[str, Any]:
        (self.root / name).write_text(text)
        answer: dict[str, Any] = json.loads(self.run("view", "--json", name))
        return answer

    def start(self, script: str, wait: str) -> str:
        """Runs a script for at most `wait`, and returns its id."""
        answer = json.loads(self.run("run", "--json", "--wait", wait, "-c", script, check=False))
        return str(answer["receipt"]["id"])

    def wait_for(self, result: str, text: str) -> None:
        """Waits until a command has printed `text`. A raw read is no answer, so it marks nothing."""
        deadline = time.monotonic() + 60
        while text not in self.run("read", result, "--raw"):
            assert time.monotonic() < deadline, text
            time.sleep(0.05)

    def report(self, name: str, *arguments: str) -> Path:
        self.run("report", "--output", f"{name}.html", *arguments)
        return self.root / f"{name}.html"

    def batches(self, state: str) -> list[dict[str, Any]]:
        batches = map(json.loads, self.run("guard", "log", "--json").splitlines())
        return [batch for batch in batches if batch["state"] == state]

    def add_earlier_days(self) -> None:
        """No clock can be set from outside, so the past is written into the ledger."""
        with closing(sqlite3.connect(self.root / "store" / "ledger.db")) as database, database:
            [today] = database.execute("SELECT max(day) FROM usage").fetchone()
            tools = {"run_command": (40, 9), "Bash": (22, 4), "WebFetch": (9, 3), "mcp__github__search": (5, 2)}
            insert = "INSERT INTO usage (day, tool, answers, produced, shown, read_back) VALUES (?, ?, ?, ?, ?, ?)"
            for back in [back for back in range(1, 45) if back % 7 not in (5, 6)]:
                for tool, (weight, ratio) in tools.items():
                    produced = weight * 9_000 * (3 + back * weight % 11)
                    row = (today - back, tool, weight + back, produced, produced // ratio, produced // (25 + back))
                    database.execute(insert, row)

    @contextmanager
    def gateway(self) -> Iterator[Turn]:
        """Gives a function that sends one tool's result through the gateway, in a conversation of its own."""
        with ThreadingHTTPServer(("127.0.0.1", 0), Provider) as provider:
            threading.Thread(target=provider.serve_forever, daemon=True).start()
            upstream = f"http://127.0.0.1:{provider.server_port}"
            command = [str(self.binary), "gateway", "--json", "--listen", "0", "--upstream", upstream]
            with subprocess.Popen(command, env=self.env, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as gateway:
                try:
                    assert gateway.stdout
                    url = json.loads(gateway.stdout.readline())["url"]
                    yield lambda tool, text: send(url, tool, text)
                finally:
                    gateway.terminate()
                    provider.shutdown()


def send(url: str, tool: str, text: str) -> None:
    call = f"toolu_{os.urandom(12).hex()}"
    messages = [
        {"role": "user", "content": "Fix the build."},
        {"role": "assistant", "content": [{"type": "tool_use", "id": call, "name": tool, "input": {}}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": call, "content": text}]},
    ]
    body = json.dumps({"model": "mock", "max_tokens": 16, "messages": messages}).encode()
    request = urllib.request.Request(f"{url}/v1/messages", body, {"content-type": "application/json"})
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=60) as response:
        # A client that hangs up before the body leaves the gateway without a verdict.
        response.read()


class Provider(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        _, refused, rest = str(request["messages"][-1]["content"][0]["content"]).partition(REFUSED)
        message = {
            "type": "message",
            "role": "assistant",
            "content": [] if refused else [{"type": "text", "text": "Done."}],
            "stop_reason": "refusal" if refused else "end_turn",
            "stop_details": {"category": rest.partition("|")[0]} if refused else None,
            "usage": {"input_tokens": 18_240, "output_tokens": 2},
        }
        body = json.dumps(message).encode()
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        pass


def test_log(tests: int) -> str:
    """A long run with two failures. No two of its lines are alike, so a line's text tells its number."""
    areas = ["parser", "ledger", "routing", "cache", "session"]
    lines = [f"running {tests} tests"]
    for number in range(tests):
        failed = number in (tests // 3, tests * 3 // 4)
        lines.append(f"test {areas[number % 5]}::case_{number:05} ... {'FAILED' if failed else 'ok'}")
        if failed:
            lines.append(f"thread 'case_{number:05}' panicked at src/{areas[number % 5]}.rs:{number % 400}:9:")
            lines.append(f"assertion `left == right` failed: {number} rows were expected, and {number - 1} were found")
    lines.append(f"test result: FAILED. {tests - 2} passed; 2 failed; 0 ignored; finished in 41.07s")
    return "\n".join(lines) + "\n"


def fill(store: Store) -> None:
    """A few weeks of an agent's work."""
    orders = [{"id": number, "status": "paid", "total": number * 37 % 900} for number in range(9_000)]
    store.keep("orders.json", json.dumps({"orders": orders}))
    store.run("run", "-c", "echo clean")
    store.run("run", "--", "seq", "40000")
    with store.gateway() as turn:
        for number in range(40):
            turn("Bash", test_log(3_000 + 900 * number) if number % 16 == 3 else f"step {number} done")
            if number in (11, 31):
                words = SECRET if number == 31 else "This one is restored."
                turn("WebFetch", f"{REFUSED}cyber| {words}\n" + "A page of the site.\n" * 9_000)
    store.run("guard", "restore", store.batches("withheld")[0]["batch"])
    (store.root / "test.log").write_text(test_log(30_000))
    command = "cargo test --workspace --no-fail-fast --features integration,postgres -- --include-ignored"
    store.run("bound", "test.log", "--tool=bash", f"--command={command}", "--exit-code=101", "--max-bytes=51200")
    store.run("run", "--budget", "3k", "-c", "cat test.log; exit 101", check=False)
    store.run("read", "last", "--grep", "case_2001[0-9]")
    store.add_earlier_days()
