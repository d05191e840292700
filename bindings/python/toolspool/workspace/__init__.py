"""Drafts over real directories, with merging and undo."""

from collections.abc import Mapping
from typing import TypeVar

from toolspool import _calls, _native
from toolspool._calls import awaitable
from toolspool._outcomes import build
from toolspool.workspace.outcomes import (
    Branches,
    Drafted,
    Listed,
    Log,
    Materialized,
    Reading,
    Searched,
    Synced,
    Undone,
)

__all__ = [
    "Branches",
    "Drafted",
    "Listed",
    "Log",
    "Materialized",
    "Reading",
    "Searched",
    "Synced",
    "Undone",
    "Workspace",
]

T = TypeVar("T")


class Workspace:
    """Edits are drafts until `materialize` merges them with what is on disk. A path is `MOUNT/relative`.

    Each method has a twin for asyncio, whose name starts with `a`. The twin of `sync` is `async_`.
    """

    def __init__(self, host: _native.Host) -> None:
        self._host = host

    def read(self, path: str, *, lines: str | None = None, offset: int | None = None) -> Reading:
        """A page of a file, as its draft has it."""
        arguments = {"read": {"path": path, "lines": lines, "offset": offset}}
        members, image_bytes = _calls.call_for_bytes(self._host, "workspace", arguments)
        reading = build(Reading, members)
        if reading.image:
            reading.image.bytes = image_bytes
        return reading

    def write(
        self,
        path: str,
        content: str | bytes,
        *,
        based_on: str | None = None,
        replace_unread: bool = False,
        branch: str | None = None,
    ) -> Drafted:
        """Drafts a file's whole content.

        `based_on` is the id of the read that the content is built on. `replace_unread` allows it to replace what that
        read did not show.
        """
        arguments = {"path": path, "based_on": based_on, "replace_unread": replace_unread, "branch": branch}
        return self._call(Drafted, "write", arguments, _calls.to_bytes(content))

    def edit(self, path: str, old: str, new: str, *, all: bool = False, branch: str | None = None) -> Drafted:
        """Drafts the replacement of `old`, which must occur once unless `all` is set."""
        return self._call(Drafted, "edit", {"path": path, "old": old, "new": new, "all": all, "branch": branch})

    def delete(self, path: str, *, based_on: str | None = None, branch: str | None = None) -> Drafted:
        """Drafts a file's deletion."""
        return self._call(Drafted, "delete", {"path": path, "based_on": based_on, "branch": branch})

    def list(self, path: str | None = None, *, glob: str | None = None) -> Listed:
        """The mounts, drafts and files."""
        return self._call(Listed, "list", {"path": path, "glob": glob})

    def search(self, pattern: str, *, path: str | None = None, glob: str | None = None) -> Searched:
        """The lines that match a regular expression, as the drafts have them."""
        return self._call(Searched, "search", {"pattern": pattern, "path": path, "glob": glob})

    def materialize(
        self,
        path: str | None = None,
        *,
        apply_deletions: bool = False,
        force: bool = False,
        dry_run: bool = False,
        branch: str | None = None,
    ) -> Materialized:
        """Writes drafts to disk, merged with whatever has changed there."""
        arguments = {
            "path": path,
            "apply_deletions": apply_deletions,
            "force": force,
            "dry_run": dry_run,
            "branch": branch,
        }
        return self._call(Materialized, "materialize", arguments)

    def sync(self, path: str | None = None, *, discard: bool = False, accept_root: bool = False) -> Synced:
        """Says what has changed on disk, and merges that into the drafts."""
        return self._call(Synced, "sync", {"path": path, "discard": discard, "accept_root": accept_root})

    def undo(self, call: str | None = None) -> Undone:
        """Takes back what a call did to the disk. By default that is the last such call."""
        return self._call(Undone, "undo", {"call": call})

    def log(self, max_calls: int | None = None) -> Log:
        """The last calls that changed the disk."""
        return self._call(Log, "log", {"max_calls": max_calls})

    def branch(self, name: str) -> Branches:
        """Makes a branch that starts with the current branch's drafts."""
        return self._call(Branches, "branch", {"name": name})

    def switch(self, name: str) -> Branches:
        """Makes another branch the current one."""
        return self._call(Branches, "switch", {"name": name})

    def branches(self) -> Branches:
        """The names of all branches."""
        return self._call(Branches, "branches", {})

    def _call(self, outcome: type[T], name: str, arguments: Mapping[str, object], content: bytes = b"") -> T:
        return build(outcome, _calls.call(self._host, "workspace", {name: arguments}, content))

    aread = awaitable(read)
    awrite = awaitable(write)
    aedit = awaitable(edit)
    adelete = awaitable(delete)
    alist = awaitable(list)
    asearch = awaitable(search)
    amaterialize = awaitable(materialize)
    async_ = awaitable(sync)
    aundo = awaitable(undo)
    alog = awaitable(log)
    abranch = awaitable(branch)
    aswitch = awaitable(switch)
    abranches = awaitable(branches)
