"""What a call returns."""

from dataclasses import dataclass, field
from typing import Any, Literal

Status = Literal["running", "exited", "signaled", "timed_out", "stopped", "failed_to_start", "lost"]


@dataclass(slots=True)
class Receipt:
    """The facts of a result and of one answer about it. A fact that does not apply is None."""

    id: str | None = None
    """The id by which the original is read back."""
    status: Status | None = None
    """Whether the command runs, or how it ended."""
    exit_code: int | None = None
    signal: int | None = None
    """The signal that killed the command."""
    elapsed_ms: int | None = None
    time_left_ms: int | None = None
    """How long a running command has until its timeout."""
    stdout_bytes: int | None = None
    """How many bytes were produced, however few of them are shown."""
    stderr_bytes: int | None = None
    kind: str | None = None
    """The kind of output that the view was made for, such as "log" or "json"."""
    elided: bool = False
    """Whether the answer leaves some of the output out."""
    lossy: bool = False
    """Whether bytes that are not UTF-8 were replaced."""
    cursor: int | None = None
    """The offset at which the next poll starts."""
    next_offset: int | None = None
    """The offset at which the next page starts. The last page has none."""
    matched: bool | None = None
    """Whether the pattern that the call waited for has matched."""
    more: dict[str, Any] = field(default_factory=dict)
    """The facts that only some answers have, such as the `lines` of a page."""


@dataclass(slots=True)
class Answer:
    """One response, within the budget."""

    text: str
    """What the model reads."""
    receipt: Receipt

    @property
    def id(self) -> str | None:
        """The id by which the original is read back. Output that fits the budget is not stored, and has none."""
        return self.receipt.id

    def __str__(self) -> str:
        return self.text
