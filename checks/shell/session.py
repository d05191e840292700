"""One user of a real client other than Claude Code, and the rows that every such client must show."""

import json
import re
import shutil
import traceback
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from checks.shell.claude import ERROR, FAILING, GUIDANCE, LINES, LOG, assert_is_view
from checks.shell.claude_session import Step
from checks.support import clients
from checks.support.clients import Client
from checks.support.model import Call, Move, Request, Say, serve

#: The 1,000th line of the log, which no view shows.
HIDDEN_LINE = LINES[999]


class User:
    """A home with a project in it. The binary is a copy that is not on the PATH."""

    def __init__(self, binary: Path, make: Callable[[str], Client], shell: Callable[[str], Call]) -> None:
        self.shell = shell
        #: A failing command with long output, which the client cuts in the same place every time.
        self.failing = FAILING
        self.steps: Sequence[Step] = []
        self.server = serve(self.next_move)
        self.model = self.server.__enter__()
        self.client = make(self.model.url)
        self.home = self.client.home
        self.client.environment["TMPDIR"] = str(self.home / "tmp")
        self.project = self.home / "project"
        self.store = self.home / ".local/state/toolspool"
        self.binary = self.home / "toolspool"

        clients.copy_program(binary, self.binary)
        self.project.mkdir()
        (self.project / "build.log").write_text(LOG)

    def close(self) -> None:
        self.server.__exit__(None, None, None)
        shutil.rmtree(self.home, ignore_errors=True)

    def toolspool(self, *arguments: str) -> str:
        ran = self.client.command([str(self.binary), *arguments])
        assert ran.returncode == 0, ran
        return ran.stdout

    def set_up(self) -> None:
        self.toolspool("setup", self.client.program)

    def next_move(self, request: Request) -> Move:
        results = request.results
        if len(results) >= len(self.steps):
            return Say("Done.")
        step = self.steps[len(results)]
        try:
            made = step(results) if callable(step) else step
        except AssertionError:
            return Say("The step cannot be made.")
        return self.shell(made) if isinstance(made, str) else made

    def converse(self, steps: Sequence[Step], launch: bool = False) -> list[str]:
        """Runs the client once, and returns the result of each step as the model got it."""
        self.steps = steps
        self.model.requests.clear()
        under = [str(self.binary), "launch", "--"] if launch else []
        ran = self.client.run("go", under=["env", "-C", str(self.project), *under])
        assert ran.returncode == 0 and self.model.requests, ran
        results = self.model.requests[-1].results
        assert len(results) == len(steps), ([result[-200:] for result in results], ran.stdout[-1000:], ran.stderr)
        return results

    def count_in_first_request(self, text: str) -> int:
        return json.dumps(self.model.requests[0].body).count(text)

    def assert_as_without(self, steps: Sequence[Step], change: Callable[[], object] = lambda: None) -> list[str]:
        """Holds the same conversation before the set-up, and after the set-up and `change`."""
        before = self.converse(steps)
        self.set_up()
        change()
        after = self.converse(steps)
        for step, without, with_us in zip(steps, before, after, strict=True):
            assert stable(without) == stable(with_us), (step, without[:300], with_us[:300], with_us[-300:])
        return after

    def original(self, view: str) -> str:
        return self.toolspool("read", id_in(view), "--raw")


def stable(result: str) -> str:
    """A result without the names and numbers that differ between two runs."""
    return re.sub(r"tool_\w+|pi-bash-\w+|\S+/tool-outputs/\S+|PGID: \d+|Chunk ID: \w+|Wall time: \S+", "", result)


def id_in(view: str) -> str:
    found = re.search(r"\bid=(\w{16})", view)
    assert found, view
    return found[1]


def command_in(view: str, selectors: str) -> str:
    """The command that the view's notes name, with other selectors."""
    found = re.search(rf"read: ([^\]\n]*? {id_in(view)})", view)
    assert found, view
    return f"{found[1]} {selectors}"


def read_in_shell(results: list[str]) -> str:
    return command_in(results[0], "--lines 900-1100")


def assert_is_page(result: str) -> None:
    assert all(line in result for line in LINES[899:1100]), result


def long_output_becomes_a_view(user: User, read: Step = read_in_shell, launch: bool = False) -> list[str]:
    """Shows the view, the original, the way back to it and the instruction."""
    results = user.converse([FAILING, read, "cat build.log"], launch)
    view, page, success = results
    assert_is_view(view)
    assert_is_view(success)
    assert "101" in view and HIDDEN_LINE not in view, view
    # Gemini CLI trims the output before any hook sees it.
    assert user.original(view).strip() == LOG.strip()
    assert_is_page(page)
    if not launch:
        # The page is not stored again. A gateway has rules of its own for what it stores.
        assert len(json.loads(user.toolspool("list", "--json"))["results"]) == 2
    assert user.count_in_first_request(GUIDANCE) == 1
    return results


def after_setup(user: User) -> None:
    user.set_up()
    long_output_becomes_a_view(user)


def under_launch(user: User) -> None:
    long_output_becomes_a_view(user, launch=True)
    assert not list(user.home.glob("tmp/toolspool-*")) and not list(user.home.glob(".gemini/extensions/*"))


def without_the_binary(user: User) -> None:
    cut, _ = user.assert_as_without([user.failing, "echo ran >> count; wc -l < count; rm count"], user.binary.unlink)
    assert ERROR not in cut and user.count_in_first_request(GUIDANCE) == 0


def with_a_broken_store(user: User) -> None:
    def break_store() -> None:
        user.store.parent.mkdir(parents=True, exist_ok=True)
        user.store.write_text("not a directory")

    user.assert_as_without([user.failing], break_store)


def run_all(new_user: Callable[[], User], scenarios: Sequence[Callable[[User], object]]) -> None:
    """Runs each scenario with a user of its own, and raises the first failure after all have run."""

    def run(scenario: Callable[[User], object]) -> None:
        user = new_user()
        try:
            scenario(user)
            print(f"ok: {scenario.__name__}", flush=True)
        except AssertionError:
            print(f"FAILED: {scenario.__name__}: {traceback.format_exc()[-3000:]}", flush=True)
            raise
        finally:
            user.close()

    with ThreadPoolExecutor(max_workers=2) as pool:
        futures = [pool.submit(run, scenario) for scenario in scenarios]
    for future in futures:
        future.result()
