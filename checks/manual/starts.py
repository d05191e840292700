"""The surroundings that each page for newcomers asks of its reader."""

import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from checks.manual import pages
from checks.support import clients
from checks.support.model import Call, Move, Request, Say, serve

#: The log that the user's page reads from the checkout.
LOG = Path("crates/view/tests/log/fixtures/pytest-middle.txt")
#: The database and the ports that the fleet's page names.
DATABASE = "spool"
PORTS = [8800, 8801, 8802]


def builder(binary: Path) -> None:
    """Needs the package and LangChain in this Python's environment, where `checks/bindings/run` leaves them."""
    with new_home(binary) as (home, environment):
        pages.run("start-builder.md", home, environment)


def fleet(binary: Path) -> None:
    """Needs a binary with the feature `shared-store`, and the PostgreSQL of `.ci/services start`."""
    services = Path(os.environ.get("TOOLSPOOL_TEST_SERVICES", "/tmp/toolspool-services"))
    for port in PORTS:
        # This fails if the port is taken, so that the examples never talk to another program.
        socket.create_server(("127.0.0.1", port)).close()

    with new_home(binary) as (home, environment):
        environment |= {"PGHOST": "127.0.0.1", "PGPORT": (services / "postgres.port").read_text().strip()}
        environment |= {"PGUSER": "toolspool", "PGPASSWORD": "pg-dummy-password"}
        try:
            pages.run("start-fleet.md", home, environment)
        finally:
            subprocess.run(["dropdb", "--if-exists", "--force", DATABASE], env=environment, check=True)


def user(binary: Path) -> None:
    """Needs the namespace of `clients.isolate`. The client is the real Claude Code, and its model is scripted."""
    with serve(run_what_the_prompt_says) as model, new_home(binary) as (home, environment):
        claude = clients.claude(model.url)
        environment |= claude.environment
        environment["PATH"] += f":{claude.home / 'bin'}"
        project = home / "project"
        (project / LOG).parent.mkdir(parents=True)
        shutil.copy(pages.CHECKOUT / LOG, project / LOG)
        try:
            pages.run("start-user.md", project, environment)
        finally:
            shutil.rmtree(claude.home)

    [view] = model.requests[-1].results
    assert "test_join_cache FAILED" in view and " recall " in view, view
    print("ok: Claude Code gave its model a view with the failure", flush=True)


def run_what_the_prompt_says(request: Request) -> Move:
    if request.results:
        return Say("Done.")
    found = re.search(r"Run `(cat [^`]+)`", str(request.body["messages"]))
    return Call("Bash", {"command": found[1]}) if found else Say("The prompt names no command.")


@contextmanager
def new_home(binary: Path) -> Iterator[tuple[Path, dict[str, str]]]:
    """An empty home, and an environment that has the binary and this Python on its PATH."""
    with tempfile.TemporaryDirectory(prefix="manual-") as scratch:
        home = Path(scratch)
        (home / "bin").mkdir()
        clients.copy_program(binary, home / "bin/toolspool")
        path = f"{home / 'bin'}:{Path(sys.executable).parent}:{clients.SYSTEM_PATH}"
        yield home, {"HOME": scratch, "PATH": path, "SHELL": "/bin/bash"}
