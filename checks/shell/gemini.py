"""The real Gemini CLI, with and without `toolspool setup gemini`."""

from pathlib import Path

from checks.shell import session
from checks.shell.claude import FAILING, printing
from checks.shell.claude_session import Step
from checks.shell.session import User
from checks.support import clients
from checks.support.model import Call


def shell(command: str) -> Call:
    return Call("run_shell_command", {"command": command})


def write_rule(user: User, decision: str, prefixes: list[str]) -> None:
    rule = f'[[rule]]\ntoolName = "run_shell_command"\ndecision = "{decision}"\npriority = 1\n'
    (user.home / ".gemini/policies").mkdir(exist_ok=True)
    (user.home / f".gemini/policies/{decision}.toml").write_text(f"{rule}commandPrefix = {prefixes}\n")


def short_output_passes_whole(user: User) -> None:
    results = user.assert_as_without([printing(39_900), "echo out; exit 3"])
    assert "x" * 39_900 in results[0] and not user.store.exists()


def only_reading_back_is_allowed(user: User) -> None:
    user.client.arguments.remove("--yolo")
    write_rule(user, "allow", ["cat", "exit"])
    user.set_up()

    def with_another_command(results: list[str]) -> str:
        return f"{session.read_in_shell(results)}; touch chained"

    def with_a_redirection(results: list[str]) -> str:
        return f"{session.read_in_shell(results)} > redirected"

    steps: list[Step] = [FAILING, session.read_in_shell, with_another_command, with_a_redirection]
    view, page, *_ = user.converse([*steps, f"{user.binary} purge --all"])
    session.assert_is_page(page)
    assert user.original(view) and [path.name for path in user.project.iterdir()] == ["build.log"]


def a_deny_rule_holds(user: User) -> None:
    write_rule(user, "deny", [str(user.binary)])
    user.set_up()
    _, page = user.converse([FAILING, session.read_in_shell])
    assert session.HIDDEN_LINE not in page, page


def check(binary: Path) -> None:
    def new_user() -> User:
        user = User(binary, clients.gemini, shell)
        user.client.arguments.insert(0, "--yolo")
        return user

    shared = [session.after_setup, session.under_launch, session.without_the_binary, session.with_a_broken_store]
    own = [short_output_passes_whole, only_reading_back_is_allowed, a_deny_rule_holds]
    session.run_all(new_user, [*shared, *own])
