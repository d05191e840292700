"""The real pi, with and without `toolspool setup pi`."""

from pathlib import Path

from checks.shell import session
from checks.shell.claude import assert_is_view, printing
from checks.shell.session import User
from checks.support import clients
from checks.support.model import Call


def shell(command: str) -> Call:
    return Call("bash", {"command": command})


def short_output_passes_whole(user: User) -> None:
    own_notice = r"printf '\n\n[Showing lines 1-2 of 3. Full output: %s/build.log]' $PWD"
    results = user.assert_as_without([printing(51_199), "seq 2000; exit 3", r"printf 'a\r\t\377'", own_notice])
    assert len(results[0]) == 51_200 and not user.store.exists()


def a_command_that_times_out(user: User) -> None:
    user.set_up()
    [result] = user.converse([Call("bash", {"command": "cat build.log; sleep 60", "timeout": 2})])
    assert_is_view(result)
    assert result.endswith("Command timed out after 2 seconds"), result


def check(binary: Path) -> None:
    shared = [session.after_setup, session.under_launch, session.without_the_binary, session.with_a_broken_store]
    own = [short_output_passes_whole, a_command_that_times_out]
    session.run_all(lambda: User(binary, clients.pi, shell), [*shared, *own])
