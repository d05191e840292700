"""Use after `chdir` and `fork`."""

import multiprocessing
import os
import subprocess
import sys
import threading

import pytest
from toolspool import Toolspool


def test_relative_paths_stay_where_they_were_given(tmp_path, log):
    (tmp_path / "project").mkdir()
    spool = Toolspool(store="store", mounts={"app": "project"})
    (tmp_path / "elsewhere").mkdir()
    os.chdir("elsewhere")

    answer = spool.view(log)
    spool.workspace.write("app/new.txt", "new\n")
    spool.workspace.materialize()
    assert Toolspool(store=tmp_path / "store").read_raw(answer.id) == log.encode()
    assert (tmp_path / "project/new.txt").read_text() == "new\n"
    assert os.listdir() == []


@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork")
def test_forked_children_work_while_the_parent_does(tmp_path, log):
    (tmp_path / "project").mkdir()
    (tmp_path / "project/notes.txt").write_text("needle\n")
    spool = Toolspool(store="store", mounts={"app": "project"})
    fork = multiprocessing.get_context("fork")
    stored = fork.SimpleQueue()

    def work():
        assert spool.run("exit 7").receipt.exit_code == 7
        assert spool.workspace.search("needle").hit_count == 1
        stored.put(spool.view(log).id)

    is_done = threading.Event()

    def keep_busy():
        while not is_done.is_set():
            spool.view(log[:30000])

    work()
    busy = threading.Thread(target=keep_busy)
    busy.start()
    children = [fork.Process(target=work, daemon=True) for _ in range(6)]
    for child in children:
        child.start()
    for child in children:
        child.join(50)
    is_done.set()
    busy.join()

    assert [child.exitcode for child in children] == [0] * 6
    work()
    for _ in range(8):
        assert spool.read_raw(stored.get()) == log.encode()
    binary = os.path.join(os.path.dirname(sys.executable), "toolspool")
    subprocess.run([binary, "verify", "--store", "store"], check=True)


def test_a_parent_exits_before_its_forked_child_whose_results_survive():
    script = """
import os, sys, toolspool
spool = toolspool.Toolspool(store="store")
spool.run("true")
parent_is_gone, held_by_parent = os.pipe()
if os.fork() == 0:
    os.close(held_by_parent)
    first = spool.view("first\\n" * 9000)
    os.read(parent_is_gone, 1)
    print(first.id, spool.view("second\\n" * 9000).id)
del spool
"""
    first, second = subprocess.check_output([sys.executable, "-c", script], text=True, timeout=50).split()
    spool = Toolspool(store="store")
    assert spool.read_raw(first) == b"first\n" * 9000
    assert spool.read_raw(second) == b"second\n" * 9000
