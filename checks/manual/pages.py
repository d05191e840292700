"""Runs the code blocks of a page, in order and in one shell, as a reader would.

A `text` block is what the block before it must print. Its lines must come in that order, though others may stand
between them, and `...` stands for any text within a line.
"""

import os
import re
import shlex
import signal
import subprocess
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
#: These take minutes, so the check is given what they would build. `checks/install` installs from source.
INSTALL_COMMANDS = ("cargo install ", "pip install ")
PATIENCE_SECONDS = 120


@dataclass
class Example:
    command: str
    promised: list[str] = field(default_factory=list)


def run(name: str, directory: Path, environment: Mapping[str, str]) -> None:
    """Fails unless every example on the page `docs/NAME` succeeds, and prints what the page promises."""
    examples = examples_of(CHECKOUT / "docs" / name)
    assert examples and examples[-1].promised, f"{name} does not end with a result"

    with tempfile.TemporaryDirectory() as scratch:
        outputs = [Path(scratch, str(number)) for number in range(len(examples))]
        script = ""
        for example, output in zip(examples, outputs, strict=True):
            script += f"{{\n{example.command}\n}} >{shlex.quote(str(output))} 2>&1\n"
        code = run_shell(script, directory, environment)
        printed = [output.read_text() for output in outputs if output.exists()]

    assert code == 0, f"{name}: exit code {code} from\n{examples[len(printed) - 1].command}\n{printed[-1]}"
    for example, text in zip(examples, printed, strict=True):
        lines = iter(text.splitlines())
        for promised in example.promised:
            pattern = ".*".join(re.escape(part.strip()) for part in promised.split("..."))
            assert any(re.fullmatch(pattern, line) for line in lines), f"{name}: no {promised!r} in\n{text}"
    print(f"ok: the examples of {name}", flush=True)


def examples_of(page: Path) -> list[Example]:
    examples: list[Example] = []
    for language, text in BLOCK.findall(page.read_text()):
        if language == "text":
            examples[-1].promised = text.splitlines()
        elif language == "python":
            examples.append(Example(f"python3 -c {shlex.quote(text)}"))
        else:
            assert language == "sh", f"{page.name} has a block that cannot be run:\n{text}"
            is_install = all(line.startswith(INSTALL_COMMANDS) for line in text.splitlines())
            if not is_install:
                examples.append(Example(text))
    return examples


def run_shell(script: str, directory: Path, environment: Mapping[str, str]) -> int:
    """Returns the exit code, and ends whatever the script has left in the background."""
    with subprocess.Popen(
        ["bash", "-e", "-c", script], cwd=directory, env=environment, stdin=subprocess.DEVNULL, start_new_session=True
    ) as shell:
        try:
            return shell.wait(PATIENCE_SECONDS)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)
