"""The guard, which keeps a tool's result from wedging a conversation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from toolspool import _calls, _native
from toolspool._calls import awaitable

Form = list[str | int] | None
"""What is sent in a result's place: texts, and indexes of its own attachments. None stands for the result as it is."""


@dataclass
class ToolResult:
    """A tool's own output, and not a view of it."""

    call_id: str
    tool: str
    text: str
    attachments: Sequence[Mapping[str, object]] = ()
    """Images and files, as content blocks of any model API or of MCP."""
    failed: bool = False
    is_json: bool = False
    """Whether the text spells data, so that the order of its keys does not matter."""


def attachment(media_type: str, base64: str) -> dict[str, object]:
    """An image or a file as a content block."""
    if media_type.startswith("image/"):
        return {"type": "image", "mimeType": media_type, "data": base64}
    return {"type": "resource", "resource": {"mimeType": media_type, "blob": base64}}


class Turn:
    """One call of a model, with its retries.

    Send the results as `forms` says, and report what happened to `finished` or `failed`. If that returns True, `forms`
    has changed, and the request is to be sent again. Otherwise pass the response or the error on as it is.

    If a stream has been shown in part, report it with `was_seen`. It is then not retried, but the next turn recovers.
    """

    forms: list[Form]

    def __init__(self, host: _native.Host, history: Mapping[str, object]) -> None:
        self._turn = host.turn()
        self._step("begin", history)

    def finished(self, reason: str | None, *, was_seen: bool = False) -> bool:
        """Reports a response by its finish reason, as any API or framework spells it."""
        return self._step("finished", {"reason": reason or "", "was_seen": was_seen})

    def failed(self, error: BaseException, *, was_seen: bool = False) -> bool:
        """Reports the exception that the call of the model raised."""
        return self._step("failed", {"status": _status_of(error), "message": str(error), "was_seen": was_seen})

    def _step(self, name: str, arguments: Mapping[str, object]) -> bool:
        step = _calls.decode(self._turn.call(_calls.encode({name: arguments})))
        if step["send"]:
            self.forms = step["forms"]
        return bool(step["send"])

    afinished = awaitable(finished)
    afailed = awaitable(failed)


def _status_of(error: BaseException | None) -> int | None:
    """The HTTP status of an error, or of the error that a framework has wrapped in it."""
    while error is not None:
        for name in ("status_code", "code"):
            status = getattr(error, name, None)
            if isinstance(status, int) and 100 <= status < 600:
                return status
        error = error.__cause__
    return None
