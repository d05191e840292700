"""The real opencode, with and without `toolspool setup opencode`."""

import json
import sys
from pathlib import Path

from checks.shell import session
from checks.shell.claude import END, assert_is_view, printing, wait_for
from checks.shell.claude_session import Step
from checks.shell.session import User
from checks.support import clients
from checks.support.model import Call, Json


def shell(command: str) -> Call:
    return Call("bash", {"command": command, "description": "x"})


def read(results: list[str]) -> Call:
    assert "read_result {" in results[0], results[0]
    return Call("read_result", {"id": session.id_in(results[0]), "lines": "900-1100"})


def configure(user: User, settings: Json) -> None:
    path = user.home / "oc.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | settings))


def after_setup(user: User) -> None:
    """Every other command would need approval, which a headless run cannot give."""
    configure(user, {"permission": {"bash": {"*": "ask", "cat *": "allow", "exit *": "allow"}}})
    user.set_up()
    session.long_output_becomes_a_view(user, read)


def under_launch(user: User) -> None:
    session.long_output_becomes_a_view(user, read, launch=True)


def commands_run_as_without(user: User) -> None:
    user.client.environment["SHELL"] = "/usr/bin/zsh"
    configure(user, {"permission": {"bash": {"*": "allow", "touch *": "deny"}}})
    steps: list[Step] = [
        printing(51_199),
        "seq 1999; exit 3",
        r"printf 'a\r\t\377'",
        "echo $0 $ZSH_VERSION; alias; mkdir -p below; cd below; pwd; cat; grep SigIgn /proc/self/status",
        "pwd; env | grep -v PID | sort",
        "kill -TERM $$",
        "touch denied",
        "sleep 60 >/dev/null 2>&1 & echo $! > pid",
        "kill $(cat pid) && echo was alive",
        Call("bash", {"command": "echo printed; sleep 60", "description": "x", "timeout": 500}),
    ]
    results = user.assert_as_without(steps)
    assert len(results[0]) == 51_200 and "zsh" in results[3] and "was alive" in results[8], results[3:]
    assert not (user.project / "denied").exists() and not user.store.exists()


def a_timeout_and_lower_limits(user: User) -> None:
    configure(user, {"tool_output": {"max_bytes": 6000, "max_lines": 60}})
    user.set_up()
    slow = Call("bash", {"command": "cat build.log; sleep 60", "description": "x", "timeout": 2000})
    view, page = user.converse([slow, read])
    assert_is_view(view)
    assert "exceeding timeout 2000 ms" in view and len(view) < 6600, view
    assert "part-899 " in page and "truncated" not in page and "recall" not in page, page


def an_mcp_server_is_untouched(user: User) -> None:
    reply = "{'content': [{'type': 'text', 'text': open('build.log').read()}]}"
    server = f"""import json, sys
for line in sys.stdin:
    request = json.loads(line)
    start = {{'protocolVersion': '2025-11-25', 'capabilities': {{'tools': {{}}}}}}
    start['serverInfo'] = {{'name': 'mock', 'version': '1'}}
    tools = {{'tools': [{{'name': 'big', 'inputSchema': {{'type': 'object'}}}}]}}
    result = {{'initialize': start, 'tools/list': tools}}.get(request['method'], {reply})
    if 'id' in request:
        print(json.dumps({{'jsonrpc': '2.0', 'id': request['id'], 'result': result}}), flush=True)
"""
    configure(user, {"mcp": {"mock": {"type": "local", "command": [sys.executable, "-c", server]}}})
    [result] = user.assert_as_without([Call("mock_big", {})])
    assert "part-0 " in result and not user.store.exists(), result[:300]


def with_a_full_disk(user: User) -> None:
    user.store.mkdir(parents=True)
    user.client.command(["mount", "-t", "tmpfs", "-o", "size=64k", "tmpfs", str(user.store)]).check_returncode()
    try:
        [cut] = user.assert_as_without([user.failing])
        assert END in cut
    finally:
        user.client.command(["umount", str(user.store)])


def failing_in_two_parts() -> str:
    """Alone, opencode drops a varying part of the end, by the chunks in which it happens to read.

    It keeps all of a last part that is between once and twice its limit, if each part is saved before the command goes on.
    """
    saved = "~/.local/share/opencode/tool-output/*"
    steps = [
        f"rm -f {saved}",
        "head -n -1200 build.log",
        "echo end of the first part",
        wait_for(f"grep -qs first.part {saved}"),
        "tail -n 1200 build.log",
        wait_for(f"grep -qs could.not {saved}"),
        "exit 101",
    ]
    return "; ".join(steps)


def check(binary: Path) -> None:
    def new_user() -> User:
        user = User(binary, clients.opencode, shell)
        user.failing = failing_in_two_parts()
        return user

    scenarios = [after_setup, under_launch, commands_run_as_without, a_timeout_and_lower_limits]
    faults = [session.without_the_binary, session.with_a_broken_store, with_a_full_disk]
    session.run_all(new_user, [*scenarios, an_mcp_server_is_untouched, *faults])
