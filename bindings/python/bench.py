"""Times the installed package. Usage: `python -I bindings/python/bench.py FLOOR FILE`.

FLOOR is the example `floor` of `bindings/core`, built for release. It and Python view FILE in turns.
Without `-I`, Python would import the sources beside this script.
"""

import asyncio
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

from toolspool import Toolspool

ROUNDS = 300


async def microseconds(view: Callable[[str], object], output: str) -> float:
    started = time.perf_counter()
    outcome = view(output)
    if isinstance(outcome, Awaitable):
        await outcome
    return (time.perf_counter() - started) * 1e6


async def report(name: str, view: Callable[[str], object], output: str, floor: subprocess.Popen[str]) -> None:
    assert floor.stdin and floor.stdout
    for size in (200, 20_000):
        # Each call gets a string of its own, since Python remembers the UTF-8 of one that it has seen.
        texts = [f"{round}é{output[:size]}" for round in range(ROUNDS)]
        times = [await microseconds(view, text) for text in texts]
        print(f"{name} of {size} bytes: {statistics.median(times):.1f} µs")

    ours, rust = [], []
    for _ in range(ROUNDS):
        ours.append(await microseconds(view, output))
        print(file=floor.stdin, flush=True)
        rust.append(float(floor.stdout.readline()))
    median = statistics.median(ours)
    print(f"{name} of {len(output)} bytes: {median:.0f} µs, {median / statistics.median(rust):.2f}x Rust")


def import_milliseconds() -> float:
    script = "import time; started = time.perf_counter(); import toolspool; print(time.perf_counter() - started)"
    return statistics.median(float(subprocess.check_output([sys.executable, "-c", script])) for _ in range(21)) * 1e3


def main() -> None:
    program, file = sys.argv[1:]
    output = Path(file).read_bytes().decode()
    with (
        tempfile.TemporaryDirectory() as stores,
        subprocess.Popen(
            [program, f"{stores}/rust", file], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        ) as floor,
    ):
        spool = Toolspool(store=f"{stores}/python")
        asyncio.run(report("view", spool.view, output, floor))
        asyncio.run(report("aview", spool.aview, output, floor))
    print(f"import: {import_milliseconds():.1f} ms")


if __name__ == "__main__":
    main()
