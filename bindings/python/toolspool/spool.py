"""`Toolspool`, the handle through which a program makes every call."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import fields, is_dataclass
from datetime import timedelta
from typing import TYPE_CHECKING, Any, Literal

from toolspool import _calls, _native
from toolspool._calls import awaitable
from toolspool._outcomes import build
from toolspool.answers import Answer, Receipt
from toolspool.errors import ArgumentError, SettingsError, ToolspoolError
from toolspool.guard import ToolResult, Turn

if TYPE_CHECKING:
    from toolspool.workspace import Workspace

Path = str | os.PathLike[str]
Size = int | str
"""A number of bytes, or a text such as "8KiB"."""
Duration = float | timedelta | str
"""A number of seconds, a `timedelta`, or a text such as "500ms" or "14d"."""
Stream = Literal["stdout", "stderr"]
Api = Literal["anthropic", "chat", "responses", "gemini"]


class Toolspool:
    """Bounded views of tool results, with the originals kept whole.

    It uses the same store and settings as the `toolspool` command: an option that is left out comes from its
    `TOOLSPOOL_*` variable, then from the settings file, and then from the default. The store is opened by the first
    call that needs it.

    It may be used from many threads, and after `fork` or `chdir`. Each method has a twin for asyncio, whose name starts
    with `a`.
    """

    def __init__(
        self,
        *,
        store: Path | None = None,
        budget: Size | None = None,
        mounts: Mapping[str, Path] | None = None,
        shell: str | Sequence[str] | None = None,
        max_result: Size | None = None,
        max_store: Size | None = None,
        keep_for: Duration | None = None,
        keep_pinned_for: Duration | None = None,
        config: Path | None = None,
    ) -> None:
        options = {
            "store": store,
            "budget": budget,
            "mounts": mounts or {},
            "shell": shell,
            "max_result": max_result,
            "max_store": max_store,
            "keep_for": keep_for,
            "keep_pinned_for": keep_pinned_for,
            "config": config,
            "supervisor": _installed_binary(),
        }
        try:
            self._host = _native.Host(_calls.encode(options))
        except ValueError as error:
            raise SettingsError(str(error)) from None

    def view(self, output: object, *, tool: str = "tool", label: str = "") -> Answer:
        """Bounds a tool's output, which is text, bytes or JSON data.

        Text that fits the budget comes back as it is. Anything else is stored whole, and the answer is its view.
        Statistics are grouped by `tool`, and `label` reminds a person of the call in a listing.
        """
        content = _content_of(output)
        return self._as_it_is(content) or self._stored(content, tool, label)

    async def aview(self, output: object, *, tool: str = "tool", label: str = "") -> Answer:
        """Like `view`."""
        content = _content_of(output)
        return self._as_it_is(content) or await _calls.in_thread(self._stored, content, tool, label)

    def _as_it_is(self, content: str | bytes) -> Answer | None:
        fitting = self._host.text_if_it_fits(content)
        if fitting is None:
            return None
        text, size = fitting
        return Answer(text, Receipt(stdout_bytes=size))

    def _stored(self, content: str | bytes, tool: str, label: str) -> Answer:
        arguments = {"tool": tool, "label": label}
        return build(Answer, _calls.call(self._host, "view", arguments, _calls.to_bytes(content)))

    def read(
        self,
        id: str | None,
        *,
        lines: str | None = None,
        tail: int | None = None,
        offset: int | None = None,
        pattern: str | None = None,
        context: int | None = None,
        pointer: str | None = None,
        stream: Stream | None = None,
        plain: bool = False,
    ) -> Answer:
        """A page of an original, or a search of it for the regular expression `pattern`.

        `lines` is a range such as "120-180", `tail` a number of last lines, and `offset` an earlier page's
        `next_offset`. `pointer` is a JSON pointer, and `plain` leaves out escape codes and markup.
        """
        arguments = {
            "id": _required(id),
            "lines": lines,
            "tail": tail,
            "offset": offset,
            "pattern": pattern,
            "context": context,
            "pointer": pointer,
            "stream": stream,
            "plain": plain,
        }
        return build(Answer, _calls.call(self._host, "read", arguments))

    def read_raw(
        self, id: str | None, *, lines: str | None = None, pointer: str | None = None, stream: Stream | None = None
    ) -> bytes:
        """The exact bytes of an original, or of a part of it, with no budget."""
        arguments = {"id": _required(id), "lines": lines, "pointer": pointer, "stream": stream}
        _, output = _calls.call_for_bytes(self._host, "read_raw", arguments)
        return output

    @property
    def read_tool(self) -> dict[str, Any]:
        """The `name`, `description` and `inputSchema` of `read_result`, the tool that the notes in a view name."""
        definition: dict[str, Any] = _calls.call(self._host, "read_tool", {})
        return definition

    def read_result(self, arguments: Mapping[str, object]) -> str:
        """Answers a model's call of `read_tool`. If the call is wrong, the answer says why."""
        try:
            return build(Answer, _calls.call(self._host, "read", arguments)).text
        except ToolspoolError as error:
            return f"error: {error}"

    def run(
        self,
        command: str | Sequence[Path],
        *,
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
        timeout: Duration | None = None,
        wait: Duration | None = None,
        until: str | None = None,
        stdin: bool = False,
        pty: bool = False,
    ) -> Answer:
        """Runs a shell's command line, or a program with its arguments, and answers with a view of its output.

        The call returns when the command ends, after `wait`, or once the output matches the regular expression `until`.
        Without `until` it also returns at a prompt that `send` can answer. The command then runs on until it ends,
        reaches its `timeout` or is stopped, or until this process exits. Ctrl-C or a cancellation during the call stops
        it.

        `env` adds to this process's variables. `stdin` keeps the input open for `send`, and `pty` gives it a terminal.
        """
        arguments = {
            "command": command,
            "cwd": cwd,
            "env": env,
            "timeout": timeout,
            "wait": wait,
            "until": until,
            "stdin": stdin,
            "pty": pty,
        }
        return build(Answer, _calls.wait(self._host, "run", arguments))

    def poll(
        self, id: str | None, *, cursor: int | None = None, wait: Duration | None = None, until: str | None = None
    ) -> Answer:
        """Waits as `run` does, and answers with what a command printed after `cursor`, or after its last answer."""
        arguments = {"id": _required(id), "cursor": cursor, "wait": wait, "until": until}
        return build(Answer, _calls.wait(self._host, "poll", arguments))

    def send(self, id: str | None, content: str | bytes = b"", *, eof: bool = False) -> None:
        """Writes to a command that was started with `stdin` or `pty`. `eof` closes its input afterwards."""
        _calls.call(self._host, "send", {"id": _required(id), "eof": eof}, _calls.to_bytes(content))

    def stop(self, id: str | None) -> Answer:
        """Ends a command and all that it started, and answers with its last output."""
        return build(Answer, _calls.call(self._host, "stop", {"id": _required(id)}))

    def turn(
        self,
        results: Sequence[ToolResult],
        *,
        answered: int,
        opening: str = "",
        read_tool: str | None = "read_result",
        api: Api | None = None,
    ) -> Turn:
        """Begins a guarded call of a model, which bounds tool results and recovers from refused or rejected ones.

        `results` are all those of the history, oldest first, and `answered` is how many of them a response follows.
        `opening` is the user's first message, which tells conversations with short call ids apart. `read_tool` is the
        name under which the model has that tool, if it has. With `api`, more is mended before the first attempt.
        """
        history = {
            "results": [vars(result) for result in results],
            "answered": answered,
            "opening": opening,
            "read_tool": read_tool,
            "api": api,
        }
        return Turn(self._host, history)

    @property
    def workspace(self) -> Workspace:
        """Drafts over the directories in `mounts`, with merging and undo."""
        # Most programs have no workspace, and should not pay for defining its classes.
        from toolspool.workspace import Workspace

        return Workspace(self._host)

    aread = awaitable(read)
    aread_raw = awaitable(read_raw)
    aread_result = awaitable(read_result)
    arun = awaitable(run)
    apoll = awaitable(poll)
    asend = awaitable(send)
    astop = awaitable(stop)
    aturn = awaitable(turn)


def _content_of(output: object) -> str | bytes:
    if isinstance(output, str | bytes):
        return output
    if isinstance(output, bytearray | memoryview):
        return bytes(output)
    try:
        return json.dumps(output, ensure_ascii=False, default=_as_data)
    except (TypeError, ValueError) as error:
        raise ArgumentError(f"the output is not JSON data: {error}") from None


def _as_data(value: Any) -> object:
    """What stands in an output for a value that JSON has no form for."""
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, set | frozenset):
        return list(value)
    # This is a pydantic model.
    if hasattr(value, "model_dump"):
        return value.model_dump()
    return str(value)


def _required(id: str | None) -> str:
    """An id may be None so that `Answer.id` can be passed as it is."""
    if id is None:
        raise ArgumentError("the id is None: output that fits the budget is not stored, and its answer has all of it")
    return id


def _installed_binary() -> str | None:
    """The binary that came with this package, which supervises commands. It need not be on the PATH."""
    packages = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    # `pip install --target` puts `bin` among the packages. Otherwise those are in PREFIX/lib/pythonX.Y/site-packages.
    for prefix in (packages, os.path.join(packages, "..", "..", "..")):
        binary = os.path.normpath(os.path.join(prefix, "bin", "toolspool"))
        if os.path.isfile(binary):
            return binary
    return None
