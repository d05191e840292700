"""One user of the real Claude Code, whose model follows a script."""

import json
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from checks.support import clients
from checks.support.model import Call, Move, Request, Say, serve

#: A command, a tool call, or a function that makes one of those from the results so far.
Step = str | Call | Callable[[list[str]], str | Call]


@dataclass(frozen=True)
class Surroundings:
    shell: str = "bash"
    has_sandbox: bool = False

    def __str__(self) -> str:
        return f"{self.shell}, sandbox {'on' if self.has_sandbox else 'off'}"


class User:
    """A home with a project in it. The binary is a copy that is not on the PATH."""

    def __init__(self, binary: Path, surroundings: Surroundings) -> None:
        self.client = clients.claude("")
        self.client.arguments = ["--permission-mode", "default", "--output-format", "json", "-p"]
        self.client.environment["SHELL"] = f"/usr/bin/{surroundings.shell}"
        self.surroundings = surroundings
        self.home = self.client.home
        self.project = self.home / "project"
        self.store = self.home / ".local/state/toolspool"
        self.sandbox_store = self.home / "tmp/claude-0/toolspool"
        self.settings_file = self.home / ".claude/settings.json"
        self.binary = self.home / "toolspool"
        self.requests: list[Request] = []

        clients.copy_program(binary, self.binary)
        self.project.mkdir()
        self.settings_file.parent.mkdir()
        sandbox = {"enabled": surroundings.has_sandbox, "failIfUnavailable": True}
        self.settings_file.write_text(json.dumps({"permissions": {"allow": ["Bash"]}, "sandbox": sandbox}))

    def toolspool(self, *arguments: str) -> str:
        ran = self.client.command([str(self.binary), *arguments])
        assert ran.returncode == 0, ran
        return ran.stdout

    def converse(self, steps: Sequence[Step], under: Sequence[str] = ()) -> list[str]:
        """Runs Claude Code once, and returns the result of each step as the model got it."""
        failures: list[AssertionError] = []

        def script(request: Request) -> Move:
            results = request.results
            if len(results) >= len(steps):
                return Say("Done.")
            step = steps[len(results)]
            try:
                made = step(results) if callable(step) else step
            except AssertionError as failure:
                # Claude Code would repeat a request that got no response.
                failures.append(failure)
                return Say("Done.")
            return Call("Bash", {"command": made}) if isinstance(made, str) else made

        with serve(script) as model:
            self.client.environment["ANTHROPIC_BASE_URL"] = model.url
            ran = self.client.run("go", under=["env", "-C", str(self.project), *under])
        if failures:
            raise failures[0]
        assert ran.returncode == 0, ran
        self.requests = model.requests
        return model.requests[-1].results


@contextmanager
def new_user(binary: Path, surroundings: Surroundings) -> Iterator[User]:
    user = User(binary, surroundings)
    try:
        yield user
    finally:
        shutil.rmtree(user.home, ignore_errors=True)
