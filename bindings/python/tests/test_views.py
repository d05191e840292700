import asyncio
import json
import os
import subprocess
import sys
from dataclasses import dataclass
from importlib.metadata import version

import pydantic
import pytest
from toolspool import ArgumentError, ReadError, SettingsError, StoreError, Toolspool


def test_a_long_log_shows_its_failure_and_reads_back_whole(spool, log):
    answer = spool.view(log, tool="tests")
    assert len(answer.text.encode()) <= 4096
    assert "error: expected 42, found 41" in answer.text
    assert (answer.receipt.kind, answer.receipt.elided, answer.receipt.stdout_bytes) == ("log", True, len(log))

    page = spool.read(answer.id, lines="2000-2001")
    assert page.text.endswith("test case_2000 ... ok\ntest case_2001 ... ok\n")
    assert page.receipt.more["lines"] == "2000-2001"
    assert "case_77 " in spool.read(answer.id, pattern=r"case_77\b").text
    assert spool.read(answer.id, tail=1).text.endswith("\ntest case_9000 ... ok\n")
    assert spool.read_raw(answer.id) == log.encode()


@pytest.mark.parametrize(
    ("output", "text"),
    [
        ("héllo\n", "héllo\n"),
        ("héllo".encode(), "héllo"),
        (bytearray(b"hi"), "hi"),
        ({"é": [None]}, '{"é": [null]}'),
        ("", ""),
    ],
)
def test_what_fits_comes_back_as_it_is_and_touches_no_disk(spool, tmp_path, output, text):
    for answer in (spool.view(output), asyncio.run(spool.aview(output))):
        assert (answer.text, answer.id, answer.receipt.stdout_bytes) == (text, None, len(text.encode()))
    assert os.listdir(tmp_path) == []


def test_the_budget_counts_bytes_and_not_characters(spool):
    assert spool.view("é" * 2048).id is None
    assert spool.view("é" * 2049).id is not None


def test_data_is_viewed_as_json(spool):
    answer = asyncio.run(spool.aview({"items": [{"number": number, "state": "ok"} for number in range(5000)]}))
    assert answer.receipt.kind == "json"
    assert json.loads(spool.read_raw(answer.id, pointer="/items/4321")) == {"number": 4321, "state": "ok"}


def test_objects_that_hold_data_are_viewed_as_json(spool):
    class Owner(pydantic.BaseModel):
        name: str

    @dataclass
    class Row:
        tags: set[str]
        owner: Owner

    assert json.loads(spool.view(Row({"new"}, Owner(name="root"))).text) == {"tags": ["new"], "owner": {"name": "root"}}


@pytest.mark.parametrize(
    ("output", "original"), [(b"a\xffb", b"a\xffb"), ("a\udcffb", b"a\xffb"), ("a\ud83d", b"a\xed\xa0\xbd")]
)
def test_what_is_not_unicode_gets_a_valid_view_and_is_kept(spool, output, original):
    answer = spool.view(output)
    assert answer.receipt.lossy
    assert spool.read_raw(answer.id) == original


def test_a_store_that_cannot_be_opened_costs_no_view(tmp_path, log):
    (tmp_path / "file").touch()
    answer = Toolspool(store=tmp_path / "file/store").view(log)
    assert "expected 42" in answer.text
    assert answer.receipt.more["kept"] is False


def test_errors_name_their_cause(spool, log):
    result = spool.view(log).id
    with pytest.raises(SettingsError, match="budget.*at least|budget.*too small"):
        Toolspool(budget=10)
    with pytest.raises(SettingsError, match='keep_for: "soon" is not a duration'):
        Toolspool(keep_for="soon")
    with pytest.raises(ArgumentError, match="id is None"):
        spool.read(spool.view("short").id)
    with pytest.raises(ArgumentError, match="offset: invalid value: integer `-1`"):
        spool.read(result, offset=-1)
    with pytest.raises(ReadError, match="9-3"):
        spool.read(result, lines="9-3")
    with pytest.raises(StoreError, match="a" * len(result)):
        spool.read("a" * len(result))


def test_a_wrong_call_of_the_read_tool_is_answered(spool, log):
    result = spool.view(log).id
    assert spool.read_tool["name"] == "read_result"
    assert spool.read_result({"id": result, "lines": "3", "pattern": None}).endswith("test case_3 ... ok\n")
    assert spool.read_result({"id": result, "line": 3}).startswith("error: read.line: unknown field")


def test_the_binary_comes_along_and_finds_the_same_store(tmp_path, log):
    answer = Toolspool().view(log)
    binary = os.path.join(os.path.dirname(sys.executable), "toolspool")
    assert subprocess.check_output([binary, "read", answer.id, "--raw"]) == log.encode()
    assert subprocess.check_output([binary, "--version"], text=True).split()[1] == version("toolspool")


def test_the_import_loads_no_framework_and_no_asyncio():
    script = "import sys, toolspool; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"asyncio", "langchain", "pydantic_ai", "agents"} & set(modules)
