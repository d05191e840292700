"""Runs the check of each client: `python -m checks.shell BINARY [CLIENT...]`.

A client's check is the module of its name, with a function `check(binary)` that raises if a row does not hold.
"""

import importlib
import sys
import traceback

from checks.support import clients

CLIENTS = ["claude", "opencode", "pi", "gemini", "codex"]


def main() -> None:
    names = sys.argv[2:] or CLIENTS
    if len(sys.argv) < 2 or not set(names) <= set(CLIENTS):
        sys.exit(f"usage: python -m checks.shell BINARY [{' | '.join(CLIENTS)}]...")
    binary = clients.isolate(names)

    failed = []
    for name in names:
        print(f"== {name}", flush=True)
        try:
            importlib.import_module(f"checks.shell.{name}").check(binary)
        except AssertionError:
            traceback.print_exc()
            failed.append(name)
    if failed:
        sys.exit(f"failed: {', '.join(failed)}")


main()
