"""Times the report on large stores. Usage: `python -m checks.report.speed TOOLSPOOL`."""

import json
import resource
import sqlite3
import statistics
import sys
import tempfile
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from checks.report.stores import REFUSED, Store, test_log

RUNS = 5


def cpu_seconds(store: Store, *arguments: str) -> float:
    def used() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    times = []
    for _ in range(RUNS):
        before = used()
        store.run(*arguments)
        times.append(used() - before)
    return statistics.median(times)


def add_batches(store: Store, count: int) -> None:
    """One withheld batch comes through the gateway. The accepted ones are written into the ledger."""
    with store.gateway() as turn:
        turn("Bash", f"{REFUSED}cyber|")
    rows = [(f"b{number:015}",) for number in range(count)]
    with closing(sqlite3.connect(store.root / "store" / "ledger.db")) as ledger, ledger:
        batch = "INSERT INTO batches (id, state, api, created_ms, used_ms) VALUES (?, 'accepted', 'anthropic', 0, 0)"
        ledger.executemany(batch, rows)
        for step in ("staged", "accepted"):
            ledger.executemany(f"INSERT INTO batch_steps (batch, at_ms, step) VALUES (?, 0, '{step}')", rows)


def main() -> None:
    orders = [{"id": number, "status": "paid", "error": None} for number in range(500_000)]
    cases: dict[str, Callable[[Store], object]] = {
        "1 batch": lambda store: add_batches(store, 0),
        "100,000 batches": lambda store: add_batches(store, 100_000),
        "a log of 100 MB": lambda store: store.keep("log", test_log(3_000_000)),
        "24 MB of JSON on one line": lambda store: store.keep("json", json.dumps(orders)),
    }
    for name, fill in cases.items():
        with tempfile.TemporaryDirectory() as directory:
            store = Store(Path(sys.argv[1]).resolve(), Path(directory, "store"))
            fill(store)
            seconds = cpu_seconds(store, "report")
            page_bytes = store.report("page").stat().st_size
            print(f"{name}: {seconds * 1000:.0f} ms of CPU, a page of {page_bytes / 1000:.0f} kB")


if __name__ == "__main__":
    main()
