"""What the workspace's calls return. Every path has the form `MOUNT/relative`, which any call accepts."""

from dataclasses import dataclass
from typing import Literal

from toolspool.answers import Answer

FileState = Literal["clean", "draft", "pending_deletion", "conflict"]


@dataclass
class PathReason:
    """A path, with the reason why it is in a list."""

    path: str
    reason: str


@dataclass
class Outcome:
    answer: Answer
    """The bounded text for a model. The other fields are the same facts for a program."""
    interrupted: list[PathReason]
    """The files of an earlier call that a crash interrupted, and what became of each."""


@dataclass
class DiskChanges:
    """What a call did to the files on disk. Whatever it deleted or overwrote was stored first."""

    deleted: list[str]
    overwritten: list[str]
    created: list[str]
    merged: list[str]
    skipped: list[PathReason]
    faults: list[PathReason]


@dataclass
class Image:
    media_type: str
    bytes: bytes


@dataclass
class Reading:
    answer: Answer
    image: Image | None


@dataclass
class Drafted(Outcome):
    path: str
    branch: str
    state: FileState
    conflict: str | None
    merged: bool
    replaced: int
    discarded_draft: bool
    changes: DiskChanges | None
    """What changed on disk, for a mount that materializes every edit."""


@dataclass
class Materialized(Outcome):
    changes: DiskChanges
    left_on_disk: list[str]
    would_delete: list[str]
    would_overwrite: list[str]
    would_create: list[str]


@dataclass
class Synced(Outcome):
    added: list[str]
    changed: list[str]
    removed: list[str]
    indexed: list[str]
    merged: list[str]
    conflicts: list[PathReason]
    discarded: list[str]
    roots_accepted: list[str]
    incomplete: list[PathReason]
    missing: str | None
    ignored: int
    special: int


@dataclass
class Undone(Outcome):
    call: str
    changes: DiskChanges
    drafts_restored: list[str]


@dataclass
class ListedMount:
    name: str
    directory: str
    branch: str
    access: Literal["read_only", "drafts", "auto_materialize"]
    is_available: bool


@dataclass
class ListedDraft:
    path: str
    state: FileState
    conflict: str | None
    is_new: bool


@dataclass
class ListedFile:
    path: str
    is_special: bool


@dataclass
class Listed(Outcome):
    mounts: list[ListedMount]
    drafts: list[ListedDraft]
    files: list[ListedFile]
    file_count: int
    ignored: int
    incomplete: list[PathReason]


@dataclass
class Hit:
    path: str
    line: int
    text: str


@dataclass
class Searched(Outcome):
    hits: list[Hit]
    hit_count: int
    file_count: int
    is_truncated: bool
    binary: int
    ignored: int
    incomplete: list[PathReason]


@dataclass
class LoggedStep:
    path: str
    action: Literal["created", "overwrote", "deleted", "discarded_draft", "restored_draft"]
    status: Literal["done", "undone", "not_done", "interrupted"]
    earlier_content: str | None
    """The file in the store that has what was there before."""


@dataclass
class LoggedCall:
    id: str
    tool: str
    at_ms: int
    branch: str
    steps: list[LoggedStep]


@dataclass
class Log(Outcome):
    calls: list[LoggedCall]


@dataclass
class Branches(Outcome):
    current: str | None
    names: list[str]
