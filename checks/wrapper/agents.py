"""Real agent clients call a wrapped server and read its result back, told to by a scripted model.

python -m checks.wrapper.agents target/release/toolspool
"""

import re
import sys
import tempfile
from pathlib import Path

from checks.support import clients
from checks.support.model import Call, Move, Request, Say, serve

SERVER = [sys.executable, str(Path(__file__).resolve().with_name("python_client.py")), "stdio"]


def script(request: Request) -> Move:
    found = re.search(r"id=(\w+)", "".join(request.results))
    moves: list[Move] = [
        Call("lines", {"count": 2000}),
        Call("read_result", {"id": found[1] if found else "", "lines": "1001"}),
        Say("done"),
    ]
    return moves[len(request.results)]


def main() -> None:
    binary = clients.isolate()
    for make in (clients.claude, clients.codex, clients.opencode):
        with serve(script) as model, tempfile.TemporaryDirectory() as store:
            wrap = [str(binary), "wrap", "--store", store, "--budget", "8k", "--", *SERVER]
            client = make(model.url, {"wrapped": wrap})
            # Claude Code would otherwise keep the tools behind its search.
            client.environment["ENABLE_TOOL_SEARCH"] = "false"
            ran = client.run("go")
        assert ran.returncode == 0, ran.stdout + ran.stderr
        view, page = model.requests[-1].results
        assert "elided=true" in view and "structured_id=" in view and "truncated" not in view, view
        assert "line 1000 " in page and "line 1001 " not in page, page
        print(f"{make.__name__}: the model got a view of {len(view)} characters, and read a line back")


if __name__ == "__main__":
    main()
