import asyncio
import os
import signal
import subprocess
import sys
from datetime import timedelta

import pytest
from toolspool import ArgumentError, CommandError


def test_a_command_gives_its_status_and_a_view(spool):
    answer = spool.run("seq 50000; echo 'error: planted' >&2; seq 50000; exit 3")
    assert (answer.receipt.status, answer.receipt.exit_code) == ("exited", 3)
    assert "error: planted" in answer.text
    assert spool.read_raw(answer.id, stream="stderr") == b"error: planted\n"


def test_a_command_runs_in_the_present_directory_and_environment(spool, tmp_path, monkeypatch):
    spool.run("true")
    (tmp_path / "inner").mkdir()
    monkeypatch.chdir("inner")
    monkeypatch.setenv("FIRST", "one")
    answer = spool.run(["sh", "-c", 'echo "${PWD##*/} $FIRST $SECOND"'], env={"SECOND": "two"})
    assert answer.text.endswith("inner one two\n")


def test_a_running_command_takes_input_and_is_stopped(spool):
    started = spool.run("echo ready; cat; sleep 600", stdin=True, until="ready", wait=60)
    assert (started.receipt.status, started.receipt.matched) == ("running", True)
    spool.send(started.id, "hello\n", eof=True)
    assert spool.poll(started.id, until="hello", wait="60s").text.endswith("\nhello\n")
    assert spool.stop(started.id).receipt.status == "stopped"


def test_a_timeout_ends_a_command(spool):
    assert spool.run("sleep 600", timeout=0.05).receipt.status == "timed_out"
    assert spool.run("sleep 600", timeout=timedelta(milliseconds=50)).receipt.status == "timed_out"


def test_wrong_commands_name_their_fault(spool):
    with pytest.raises(ArgumentError, match="command line, or a list"):
        spool.run(5)
    with pytest.raises(CommandError, match="NUL"):
        spool.run("a\0b")


def test_many_awaited_commands_run_at_once(spool):
    async def meet():
        # Each reader blocks until the last command writes, so all must be under way together.
        readers = [spool.arun(f"cat pipe{number}", timeout=50) for number in range(12)]
        writer = spool.arun("for pipe in pipe*; do echo met > $pipe; done", timeout=50)
        return await asyncio.gather(*readers, writer)

    for number in range(12):
        os.mkfifo(f"pipe{number}")
    assert [answer.receipt.exit_code for answer in asyncio.run(meet())] == [0] * 13


def test_cancelling_a_task_stops_its_command(spool):
    async def cancel():
        task = asyncio.create_task(spool.arun("echo $$ > started; exec sleep 600"))
        process = (await spool.arun("cat started", timeout=50)).text.split()[-1]
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        return int(process)

    os.mkfifo("started")
    process = asyncio.run(cancel())
    with pytest.raises(ProcessLookupError):
        os.kill(process, 0)


def test_an_abandoned_loop_does_not_hold_up_the_exit():
    script = """
import asyncio, toolspool
spool = toolspool.Toolspool()
loop = asyncio.new_event_loop()
task = loop.create_task(spool.arun("echo $$ > started; exec sleep 600", wait=600))
print(loop.run_until_complete(spool.arun("cat started")).text.split()[-1])
"""
    os.mkfifo("started")
    process = int(subprocess.check_output([sys.executable, "-c", script], timeout=50))
    with pytest.raises(ProcessLookupError):
        os.kill(process, 0)


def test_ctrl_c_stops_the_command_and_raises():
    script = """
import os, signal, toolspool
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    toolspool.Toolspool().run("echo $$ > started; exec sleep 600")
except KeyboardInterrupt:
    print("interrupted", flush=True)
    input()
"""
    os.mkfifo("started")
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as host:
        with open("started") as started:
            process = int(started.read())
        host.send_signal(signal.SIGINT)
        assert host.stdout.readline() == b"interrupted\n"
        with pytest.raises(ProcessLookupError):
            os.kill(process, 0)
        host.communicate(b"\n", timeout=50)
