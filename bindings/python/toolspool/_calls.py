"""Making calls of the extension module, blocking or awaited. Arguments and outcomes cross as JSON."""

import atexit
import functools
import json
import os
import threading
from collections.abc import Callable, Coroutine, Mapping
from contextvars import copy_context
from datetime import timedelta
from typing import Any, ParamSpec, TypeVar

from toolspool import _native, errors

P = ParamSpec("P")
T = TypeVar("T")

ERRORS: dict[str, type[errors.ToolspoolError]] = {
    "argument": errors.ArgumentError,
    "settings": errors.SettingsError,
    "store": errors.StoreError,
    "read": errors.ReadError,
    "command": errors.CommandError,
    "workspace": errors.WorkspaceError,
    "guard": errors.GuardError,
    "internal": errors.InternalError,
}

os.register_at_fork(before=_native.before_fork, after_in_parent=_native.after_fork, after_in_child=_native.after_fork)


def encode(arguments: Mapping[str, object]) -> str:
    return json.dumps(arguments, default=_plain)


def _plain(value: object) -> object:
    """What stands in JSON for an argument that has no form of its own there."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, Mapping):
        return dict(value)
    raise errors.ArgumentError(f"an argument cannot be of the type {type(value).__name__}")


def decode(reply: str) -> Any:
    """The value of a reply. If the call failed, this raises its exception."""
    parsed = json.loads(reply)
    if failure := parsed.get("error"):
        raise ERRORS[failure["kind"]](failure["message"])
    return parsed["value"]


def call(host: _native.Host, name: str, arguments: Mapping[str, object], content: bytes = b"") -> Any:
    value, _ = call_for_bytes(host, name, arguments, content)
    return value


def call_for_bytes(
    host: _native.Host, name: str, arguments: Mapping[str, object], content: bytes = b""
) -> tuple[Any, bytes]:
    reply, output = host.call(encode({name: arguments}), content)
    return decode(reply), output


def wait(host: _native.Host, name: str, arguments: Mapping[str, object]) -> Any:
    """Makes a call that Ctrl-C can end, and so can the cancellation of the task that awaits it."""
    thread = threading.current_thread()
    cancellation = thread.cancellation if isinstance(thread, CallThread) else _native.Cancellation()
    reply, _ = host.wait(encode({name: arguments}), cancellation)
    return decode(reply)


def to_bytes(content: str | bytes) -> bytes:
    if not isinstance(content, str):
        return bytes(memoryview(content))
    try:
        # Python reads a file name or a stream that is not UTF-8 with these escapes for its bytes.
        return content.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        return content.encode(errors="surrogatepass")


class CallThread(threading.Thread):
    """The thread of one awaited call. It is a daemon, since Python waits for other threads before it runs `atexit`."""

    def __init__(self, target: Callable[[], None]) -> None:
        super().__init__(target=target, name="toolspool", daemon=True)
        self.cancellation = _native.Cancellation()


@atexit.register
def _end_awaited_calls() -> None:
    """A loop may end without cancelling its tasks. Their waits must not hold up the exit, and other calls finish."""
    threads = [thread for thread in threading.enumerate() if isinstance(thread, CallThread) and thread.is_alive()]
    for thread in threads:
        thread.cancellation.cancel()
    for thread in threads:
        thread.join()


async def in_thread(function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    """Awaits a blocking call. It gets a thread of its own, so that long waits cannot use up the loop's pool."""
    # A program that awaits nothing should not pay for these imports.
    import asyncio
    from concurrent.futures import Future

    context = copy_context()
    outcome: Future[T] = Future()
    outcome.set_running_or_notify_cancel()

    def work() -> None:
        try:
            outcome.set_result(context.run(function, *args, **kwargs))
        except BaseException as error:  # noqa: BLE001 (the awaiting task raises it)
            outcome.set_exception(error)

    future = asyncio.wrap_future(outcome)
    thread = CallThread(work)
    thread.start()
    try:
        return await asyncio.shield(future)
    except asyncio.CancelledError:
        thread.cancellation.cancel()
        await asyncio.gather(future, return_exceptions=True)
        raise


def awaitable(method: Callable[P, T]) -> Callable[P, Coroutine[Any, Any, T]]:
    """The twin of a blocking method that can be awaited."""

    @functools.wraps(method)
    async def twin(*args: P.args, **kwargs: P.kwargs) -> T:
        return await in_thread(method, *args, **kwargs)

    return twin
