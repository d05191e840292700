"""Real agent clients drive all five tools, told to by a scripted model.

python -m checks.commands.agents target/release/toolspool
"""

import re
import tempfile

from checks.support import clients
from checks.support.model import Call, Move, Request, Say, serve

BUDGET = 24 * 1024


def script(request: Request) -> Move:
    results = request.results
    found = re.search(r"id=(\w+)", results[0]) if results else None
    result = found[1] if found else ""
    command = 'seq 60000; echo ready; read line; echo "got $line"; sleep 600'
    moves: list[Move] = [
        Call("run_command", {"command": command, "stdin": True, "until": "ready"}),
        Call("send_input", {"id": result, "text": "hello\n", "until": "got"}),
        Call("poll_command", {"id": result, "wait_ms": 0}),
        Call("stop_command", {"id": result}),
        Call("read_result", {"id": result, "lines": "30000-30001"}),
        Say("done"),
    ]
    return moves[len(results)]


def main() -> None:
    binary = clients.isolate()
    for make in (clients.claude, clients.codex, clients.opencode):
        with serve(script) as model, tempfile.TemporaryDirectory() as store:
            ran = make(model.url, {"toolspool": [str(binary), "mcp", "--store", store]}).run("go")
        assert ran.returncode == 0, ran.stdout + ran.stderr
        run, send, poll, stop, read = results = model.requests[-1].results
        assert "status=running" in run and "elided=true" in run and "60000" in run and "truncated" not in run, run
        assert "got hello" in send and "ready" not in send, send
        assert "status=running" in poll and "got hello" not in poll, poll
        assert "status=stopped" in stop, stop
        assert "30000" in read and "30001" in read and "30002" not in read, read
        print(f"{make.__name__}: all five tools; the largest result had {max(map(len, results))} bytes")


if __name__ == "__main__":
    main()
