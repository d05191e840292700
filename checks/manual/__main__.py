"""Checks the manual: `python -m checks.manual BINARY [PART...]`.

The part `links` checks every relative link. The parts `builder`, `fleet` and `user` run the examples of
`docs/start-PART.md`, and each function in `starts.py` says what it needs.
"""

import os
import sys
from pathlib import Path

from checks.manual import links, starts
from checks.support import clients

PARTS = ["links", "builder", "fleet", "user"]


def main() -> None:
    parts = sys.argv[2:] or PARTS
    if len(sys.argv) < 2 or not set(parts) <= set(PARTS):
        sys.exit(f"usage: python -m checks.manual BINARY [{' | '.join(PARTS)}]...")
    binary = Path(sys.argv[1]).resolve()

    # `isolate` starts this program again in a namespace, where only the last part is left to do.
    if "ISOLATED_CLIENTS" not in os.environ:
        if "links" in parts:
            links.check()
        if "builder" in parts:
            starts.builder(binary)
        if "fleet" in parts:
            starts.fleet(binary)
    if "user" in parts:
        starts.user(clients.isolate(["claude"]))


main()
