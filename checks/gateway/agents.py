"""Real agent clients carry on after a refusal that stops them without the gateway.

python -m checks.gateway.agents target/release/toolspool
"""

import json
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from checks.gateway.running import gateway, original
from checks.support import clients
from checks.support.model import Call, Move, Refuse, Request, Say, serve

REFUSED = "harmless-but-refused"
ANSWER = "carried on"

#: Each client's own shell tool, and a command that prints the refused words without holding them.
COMMAND = "printf 'harmless-%s-refused\\n' but"
SHELLS = [
    Call("Bash", {"command": COMMAND}),
    Call("exec_command", {"cmd": COMMAND}),
    Call("bash", {"command": COMMAND, "description": "print"}),
]

CLIENTS: dict[str, Callable[[str], clients.Client]] = {
    "Claude Code": clients.claude,
    "Codex": clients.codex,
    "opencode, Messages": clients.opencode,
    "opencode, Responses": partial(clients.opencode, sdk="openai"),
    "opencode, Chat": partial(clients.opencode, sdk="openai-compatible"),
}


def script(request: Request) -> Move:
    if REFUSED in json.dumps(request.body):
        return Refuse()
    if request.results:
        return Say(ANSWER)
    return next(call for call in SHELLS if {"name": call.tool} in request.tools)


def two_turns(client: clients.Client) -> list[bool]:
    """Whether each ended in the model's answer."""
    runs = [client.run("go"), client.run("go on", resume=True)]
    return [ran.returncode == 0 and ANSWER in ran.stdout for ran in runs]


def check(make: Callable[[str], clients.Client], binary: Path) -> str:
    with serve(script) as direct:
        assert two_turns(make(direct.url)) == [False, False]
    assert REFUSED in direct.requests[-1].results[0]

    with serve(script) as model, tempfile.TemporaryDirectory() as store:
        with gateway(binary, store, model.url) as url:
            assert two_turns(make(url)) == [True, True]
        _, refused, retry, resumed = (request.results for request in model.requests)
        assert retry == resumed and [original(binary, store, stub) for stub in retry] == refused, (retry, resumed)
    return f"stuck after {len(direct.requests) - 1} refusals alone; carried on after 1 through the gateway"


def main() -> None:
    binary = clients.isolate()
    for name, make in CLIENTS.items():
        print(f"{name}: {check(make, binary)}", flush=True)


if __name__ == "__main__":
    main()
