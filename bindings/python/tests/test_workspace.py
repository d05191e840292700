import asyncio

import pytest
from toolspool import Toolspool, WorkspaceError


@pytest.fixture
def notes(tmp_path):
    (tmp_path / "project").mkdir()
    notes = tmp_path / "project/notes.txt"
    notes.write_text("one\ntwo\n")
    return notes


@pytest.fixture
def workspace(notes):
    return Toolspool(mounts={"app": notes.parent}).workspace


def test_an_edit_is_merged_with_the_disk_and_undone(workspace, notes):
    assert workspace.edit("app/notes.txt", "one", "ONE").state == "draft"
    notes.write_text("one\ntwo\nthree\n")
    assert workspace.materialize(dry_run=True).would_overwrite == ["app/notes.txt"]
    assert asyncio.run(workspace.amaterialize()).changes.merged == ["app/notes.txt"]
    assert notes.read_text() == "ONE\ntwo\nthree\n"

    assert workspace.log().calls[0].steps[0].action == "overwrote"
    assert workspace.undo().changes.overwritten == ["app/notes.txt"]
    assert notes.read_text() == "one\ntwo\nthree\n"


def test_a_write_keeps_what_changed_since_its_read(workspace, notes):
    reading = workspace.read("app/notes.txt")
    notes.write_text("one\ntwo\nthree\n")
    workspace.write("app/notes.txt", "ONE\ntwo\n", based_on=reading.answer.id)
    workspace.materialize()
    assert notes.read_text() == "ONE\ntwo\nthree\n"


def test_listings_searches_and_branches_are_data(workspace, notes):
    workspace.write("app/new.txt", b"two more\n")
    listed = workspace.list()
    assert (listed.mounts[0].name, listed.drafts[0].path) == ("app", "app/new.txt")
    assert [file.path for file in workspace.list("app").files] == ["app/notes.txt"]
    assert {(hit.path, hit.line) for hit in workspace.search("two").hits} == {("app/new.txt", 1), ("app/notes.txt", 2)}
    assert workspace.delete("app/new.txt").discarded_draft
    assert workspace.sync().conflicts == []
    assert "trial" in workspace.branch("trial").names
    workspace.switch("trial")
    assert workspace.branches().current == "trial"


def test_an_image_comes_as_bytes(workspace, notes):
    picture = b"GIF89a\x01\x00\x01\x00\x00\x00\x00;"
    (notes.parent / "dot.gif").write_bytes(picture)
    image = workspace.read("app/dot.gif").image
    assert (image.media_type, image.bytes) == ("image/gif", picture)


def test_a_refusal_names_its_cause(workspace):
    with pytest.raises(WorkspaceError, match="notes.txt"):
        workspace.edit("app/notes.txt", "absent", "present")
