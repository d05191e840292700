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


def codex_limits(binary: Path) -> None:
    """What docs/clients.md says of a page of the usual budget."""

    def read_a_page(request: Request) -> Move:
        move = script(request)
        if isinstance(move, Call) and move.tool == "read_result":
            move.arguments = {"id": move.arguments["id"], "offset": 0}
        return move

    for options, whole in [([], False), (["-c", "tool_output_token_limit=10000"], True)]:
        with serve(read_a_page) as model, tempfile.TemporaryDirectory() as store:
            client = clients.codex(model.url, {"wrapped": [str(binary), "wrap", "--store", store, "--", *SERVER]})
            # Codex does not otherwise wait for a server that is slow to start.
            client.arguments += ["-c", "mcp_servers.wrapped.required=true", *options]
            client.run("go").check_returncode()
        page = model.requests[-1].results[1]
        assert "next_offset=" in page and (len(page) > 20_000) == whole == ("truncated" not in page), page
        print(f"codex {options}: the model got {len(page)} characters of a page")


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
    codex_limits(binary)


if __name__ == "__main__":
    main()
