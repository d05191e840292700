"""The real Codex, whose model pipes to the filter that `toolspool setup codex` tells it of."""

import json
import re
from pathlib import Path

from checks.shell import session
from checks.shell.claude import ERROR, FAILING, assert_is_view, printing
from checks.shell.session import User
from checks.support import clients
from checks.support.model import Call


def shell(command: str) -> Call:
    return Call("exec_command", {"cmd": command})


def piped(user: User, command: str) -> str:
    """The command as the instruction asks for it."""
    found = re.search(r"pipe it to `([^`]+)`", json.dumps(user.model.requests[0].body))
    assert found
    return f"set -o pipefail; ({command}) 2>&1 | {found[1]}"


def use_sandbox(user: User, mode: str) -> None:
    """The home is in /tmp, so the sandbox is told to write only TMPDIR and the project."""
    settings = ["model=gpt-5.5", f"sandbox_mode={mode}", "sandbox_workspace_write.exclude_slash_tmp=true"]
    for setting in settings:
        user.client.arguments += ["-c", setting]


def show_rows(user: User, launch: bool = False) -> None:
    view, page, short = user.converse(
        [lambda _: piped(user, FAILING), session.read_in_shell, lambda _: piped(user, printing(39_000))], launch
    )
    assert_is_view(view)
    assert "exited with code 101" in view, view
    session.assert_is_page(page)
    assert short.endswith("x" * 39_000 + "\n"), short[:300]
    assert user.count_in_first_request("pipe it to") == 1


def without_a_sandbox(user: User) -> None:
    use_sandbox(user, "danger-full-access")
    user.set_up()
    show_rows(user)
    assert len(json.loads(user.toolspool("list", "--json"))["results"]) == 1


def in_the_sandbox(user: User) -> None:
    use_sandbox(user, "workspace-write")
    user.set_up()
    user.toolspool("list")
    show_rows(user)
    assert json.loads(user.toolspool("list", "--json"))["results"] == []


def under_launch(user: User) -> None:
    use_sandbox(user, "workspace-write")
    show_rows(user, launch=True)


def expect_the_usual_cut(user: User) -> None:
    plain, filtered = user.converse([FAILING, lambda _: piped(user, FAILING)])
    assert session.stable(plain) == session.stable(filtered) and ERROR not in plain, filtered[:400]


def in_the_read_only_sandbox(user: User) -> None:
    use_sandbox(user, "read-only")
    user.set_up()
    expect_the_usual_cut(user)


def without_the_binary(user: User) -> None:
    user.set_up()
    user.binary.unlink()
    expect_the_usual_cut(user)


def check(binary: Path) -> None:
    scenarios = [without_a_sandbox, in_the_sandbox, under_launch, in_the_read_only_sandbox, without_the_binary]
    session.run_all(lambda: User(binary, clients.codex, shell), scenarios)
