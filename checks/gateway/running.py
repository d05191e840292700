"""The binary's gateway as a child process."""

import json
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def gateway(binary: Path, store: str, upstream: str, *more: str) -> Iterator[str]:
    """Gives its URL. No settings file and no variable of the caller's reaches it."""
    arguments = ["gateway", "--json", "--store", store, "--listen", "127.0.0.1:0", "--upstream", upstream, *more]
    with subprocess.Popen(
        [binary, *arguments], env={"HOME": store}, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as process:
        assert process.stdout
        try:
            yield json.loads(process.stdout.readline())["url"]
        finally:
            process.kill()


def original(binary: Path, store: str, stub: str) -> str:
    """What the id in a stub or a view reads back as."""
    result = stub.split("id=")[1].split()[0]
    read = subprocess.run(
        [binary, "read", result, "--raw", "--store", store], env={"HOME": store}, capture_output=True, check=True
    )
    return read.stdout.decode()
