"""Making calls of the extension module, blocking or awaited. Arguments and outcomes cross as JSON."""

import functools
import json
import os
from collections.abc import Callable, Coroutine, Mapping
from contextvars import ContextVar, copy_context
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

# In the thread of an awaited call, this is what cancelling the task triggers.
_cancellation: ContextVar[_native.Cancellation] = ContextVar("toolspool_cancellation")

os.register_at_fork(before=_native.before_fork, after_in_parent=_native.after_fork, after_in_child=_native.after_fork)


def encode(arguments: Mapping[str, object]) -> str:
    return json.dumps(arguments, default=_plain)


def _plain(value: object) -> object:
    """What stands in JSON for an argument that has no form of its own there."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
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
    cancellation = _cancellation.get(None) or _native.Cancellation()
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


async def in_thread(function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    """Awaits a blocking call. It gets a thread of its own, so that long waits cannot use up the loop's pool."""
    # A program that awaits nothing should not pay for these imports.
    import asyncio
    from concurrent.futures import ThreadPoolExecutor

    cancellation = _native.Cancellation()
    context = copy_context()
    context.run(_cancellation.set, cancellation)

    executor = ThreadPoolExecutor(max_workers=1, thread_name_prefix="toolspool")
    future = asyncio.wrap_future(executor.submit(lambda: context.run(function, *args, **kwargs)))
    executor.shutdown(wait=False)
    try:
        return await asyncio.shield(future)
    except asyncio.CancelledError:
        cancellation.cancel()
        await asyncio.gather(future, return_exceptions=True)
        raise


def awaitable(method: Callable[P, T]) -> Callable[P, Coroutine[Any, Any, T]]:
    """The twin of a blocking method that can be awaited."""

    @functools.wraps(method)
    async def twin(*args: P.args, **kwargs: P.kwargs) -> T:
        return await in_thread(method, *args, **kwargs)

    return twin
