"""Claude Code edits its history after a model switch and after Ctrl-C, and carries on through the gateway.

python -m checks.gateway.histories target/release/toolspool
"""

import json
import os
import signal
import subprocess
import tempfile
import threading
from pathlib import Path

from checks.gateway.agents import ANSWER, REFUSED, script
from checks.gateway.running import gateway
from checks.support import clients
from checks.support.model import Move, Request, serve

#: Claude Code puts its reminders inside a result for Sonnet 4.5, and not for Opus.
MODELS = ["claude-sonnet-4-5", "claude-opus-5-6", "claude-sonnet-4-5"]

#: Starts the client, and leaves its process id in the file `pid`.
WITH_PID_FILE = ["sh", "-c", 'echo $$ >pid; exec "$@"', "sh"]


def is_answered(ran: subprocess.CompletedProcess[str]) -> bool:
    return ran.returncode == 0 and ANSWER in ran.stdout


def turns(url: str) -> list[bool]:
    """Takes one turn with each model, and says whether each ended in the model's answer."""
    client = clients.claude(url)
    arguments = client.arguments
    answered = []
    for turn, model in enumerate(MODELS):
        client.arguments = ["--model", model, *arguments]
        answered.append(is_answered(client.run("go", resume=turn > 0)))
    return answered


def switch(binary: Path) -> str:
    with serve(script) as direct:
        assert turns(direct.url) == [False] * 3
    spellings = {request.results[0] for request in direct.requests if request.results}
    assert len(spellings) > 1, "the client no longer edits a result, so this checks nothing"

    with serve(script) as model, tempfile.TemporaryDirectory() as store, gateway(binary, store, model.url) as url:
        assert turns(url) == [True] * 3
    _, refused, *later = (request.results[0] if request.results else "" for request in model.requests)
    assert REFUSED in refused and len(later) == 3
    assert all(result.startswith("[This result was withheld.") and REFUSED not in result for result in later), later
    return f"the result had {len(spellings)} spellings, and was refused once"


def interruption(binary: Path) -> str:
    interrupted = threading.Event()
    has_exited = threading.Event()

    def interrupting(request: Request) -> Move:
        """Has the user press Ctrl-C while the provider is still judging the first result."""
        if request.results and not interrupted.is_set():
            interrupted.set()
            os.kill(int((client.home / "pid").read_text()), signal.SIGINT)
            has_exited.wait(timeout=60)
        return script(request)

    with serve(interrupting) as model, tempfile.TemporaryDirectory() as store, gateway(binary, store, model.url) as url:
        client = clients.claude(url)
        assert not is_answered(client.run("go", under=WITH_PID_FILE))
        has_exited.set()
        assert is_answered(client.run("go on", resume=True))
        assert is_answered(client.run("and on", resume=True))

    _, _, refused, retry, later = model.requests
    assert "No response requested." in json.dumps(refused.body), "the client no longer makes a turn up"
    assert REFUSED in refused.results[0] and REFUSED not in retry.results[0] and retry.results == later.results
    return "the result behind the made-up turn was refused once, and withheld"


def main() -> None:
    binary = clients.isolate()
    print(f"A switch of the model, and back: {switch(binary)}", flush=True)
    print(f"Ctrl-C: {interruption(binary)}", flush=True)


if __name__ == "__main__":
    main()
