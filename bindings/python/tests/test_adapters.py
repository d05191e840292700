"""Each adapter in its real framework, against the strict mock provider. The model's last words are what it was sent."""

import asyncio
import json
import re
import struct

import pytest
from frameworks import LangChain, OpenAiAgents, PydanticAi, TextFile
from toolspool import Toolspool

REFUSED = "notes that the mock-refuses-this"
PNG = b"\x89PNG\r\n\x1a\n" + struct.pack(">I4sII", 13, b"IHDR", 64, 64) + b"\x08\x02\0\0\0" + b"\0" * 40
BAD_IMAGES = {"false": b"<html>Not found</html>", "damaged": PNG + b"mock-cannot-decode-this"}

SETUPS = [
    (LangChain, "anthropic"),
    (LangChain, "chat"),
    (LangChain, "responses"),
    (PydanticAi, "anthropic"),
    (PydanticAi, "chat"),
    (PydanticAi, "responses"),
    (OpenAiAgents, "chat"),
    (OpenAiAgents, "responses"),
]


@pytest.fixture(params=SETUPS, ids=lambda setup: f"{setup[0].__name__}-{setup[1]}")
def setup(request):
    return request.param


@pytest.fixture(params=[False, True], ids=["whole", "streamed"])
def converse(request, setup, model_url, spool):
    """Asks one agent each prompt in turn, and gives what the model was last sent."""

    async def conversation(outputs, prompts, spool):
        framework, api = setup
        agent = framework(api, model_url, spool, outputs)
        for prompt in prompts:
            # Every turn must be answered, and not only the last.
            sent = json.loads(await agent.ask(prompt, streamed=request.param))
        return sent

    return lambda outputs, *prompts, spool=spool: asyncio.run(conversation(outputs, prompts, spool))


@pytest.fixture
def with_images(setup):
    if setup[1] == "chat":
        pytest.skip("this API has no images in tool results")


def test_a_long_failing_log_is_bounded_and_read_back(converse, log):
    view, page = converse({"tests": log}, "Call tests read_result.")["results"]
    assert len(view.encode()) <= 4096
    assert "error: expected 42, found 41" in view
    assert page.endswith("\ntest case_2000 ... ok\n")


def test_a_long_text_file_is_bounded(converse, log):
    (view,) = converse({"tests": TextFile(log)}, "Call tests.")["results"]
    assert len(view.encode()) <= 4096
    assert "error: expected 42, found 41" in view


def test_data_is_bounded_and_small_results_are_untouched(converse):
    outputs = {"rows": {"rows": [{"number": number} for number in range(9000)]}, "hello": "Hello."}
    view, hello = converse(outputs, "Call rows.", "Call hello.")["results"]
    assert len(view.encode()) <= 4096
    assert "elided=true" in view
    assert hello == "Hello."


def test_a_refused_result_is_withheld_and_stays_so(converse, spool):
    stub, hello = converse({"notes": REFUSED, "hello": "Hello."}, "Call notes.", "Call hello.")["results"]
    assert "withheld" in stub
    assert hello == "Hello."
    assert spool.read_raw(re.search(r"id=(\w+)", stub)[1]) == REFUSED.encode()


@pytest.mark.parametrize("fault", BAD_IMAGES)
def test_a_bad_image_is_left_out_and_a_good_one_stays(with_images, converse, fault):
    sent = converse({"good": PNG, "bad": BAD_IMAGES[fault]}, "Call good bad.", "Call good.")
    assert sent["images"] == 2
    assert "id=" in sent["results"][1]


def test_a_file_read_is_whole_unless_it_overflows_the_window(converse, log):
    assert converse({"read_file": log[:50000]}, "Call read_file.")["results"] == [log[:50000]]
    (start,) = converse({"read_file": log * 3}, "Call read_file.")["results"]
    assert start.startswith(log[:50000])
    assert "id=" in start


def test_a_broken_store_loses_no_result(converse, tmp_path, log, caplog):
    (tmp_path / "file").touch()
    sent = converse({"tests": log}, "Call tests.", spool=Toolspool(store=tmp_path / "file/store"))
    assert sent["results"] == [log]
    assert "sent as they are" in caplog.text
