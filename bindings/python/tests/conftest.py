"""Every test has a store and a home of its own. TOOLSPOOL_MOCK is the mock provider's program."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from toolspool import Toolspool

CHECKOUT = Path(__file__).parents[3]


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    for name in list(os.environ):
        if name.startswith(("TOOLSPOOL_", "XDG_", "LANGSMITH_", "LANGCHAIN_")) and name != "TOOLSPOOL_MOCK":
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "1")
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def spool(tmp_path):
    return Toolspool(store=tmp_path / "store", budget="4KiB")


@pytest.fixture(scope="session")
def log():
    lines = [f"test case_{case} ... ok" for case in range(1, 9001)]
    lines[4000] = "error: expected 42, found 41"
    return "\n".join(lines) + "\n"


@pytest.fixture(scope="session")
def model_url():
    mock = os.environ.get("TOOLSPOOL_MOCK", CHECKOUT / "target/debug/examples/provider")
    command = [sys.executable, "-m", "checks.bindings.model", mock]
    with subprocess.Popen(command, cwd=CHECKOUT, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as model:
        yield model.stdout.readline().strip()
