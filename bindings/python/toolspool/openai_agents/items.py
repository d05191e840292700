"""Finding tool results in the SDK's input, which has the form of the Responses API, and replacing them."""

from collections import deque
from collections.abc import Sequence
from typing import Any, cast

from agents import TResponseInputItem
from agents.items import TResponseOutputItem

from toolspool._adapter import History, Recovery
from toolspool.guard import ToolResult

Block = dict[str, Any]
Input = str | list[TResponseInputItem]

# The results whose `output` is a text, or a list of texts, images and files.
RESULT_TYPES = ("function_call_output", "custom_tool_call_output", "local_shell_call_output", "apply_patch_call_output")

# With `previous_response_id`, a request has results without their calls. These are the calls of recent responses, each
# as its id and its tool's name.
_recent_calls: deque[tuple[str, str]] = deque(maxlen=1024)


def note_calls(output: Sequence[TResponseOutputItem]) -> None:
    for item in output:
        if item.type == "function_call":
            _recent_calls.append((item.call_id, item.name))


def history_of(input: Input) -> History[Block]:
    history: History[Block] = History()
    if isinstance(input, str):
        return history

    tools_by_call = dict(_recent_calls.copy())
    for place, item in enumerate(cast(list[Block], input)):
        kind = item.get("type", "message")
        if kind in RESULT_TYPES:
            call_id = item.get("call_id") or item.get("id", "")
            text, blocks = _split(item.get("output") or "")
            tool = tools_by_call.get(call_id, kind.removesuffix("_call_output"))
            history.add_result(place, ToolResult(call_id, tool, text, blocks), blocks)
        elif item.get("role") == "user":
            history.add_user_text(_split(item["content"])[0])
        elif item.get("role") == "assistant" or kind == "reasoning" or kind.endswith("_call"):
            history.add_response()
            if "call_id" in item and "name" in item:
                tools_by_call[item["call_id"]] = item["name"]
    return history


def _split(content: str | list[Block]) -> tuple[str, list[Block]]:
    """The text of some content, and its other blocks."""
    if isinstance(content, str):
        return content, []
    texts = [block["text"] for block in content if block.get("type") == "input_text"]
    return "\n".join(texts), [block for block in content if block.get("type") != "input_text"]


def guarded(input: Input, recovery: Recovery[Block]) -> Input:
    replacements = recovery.replacements(lambda text: {"type": "input_text", "text": text})
    if isinstance(input, str) or not replacements:
        return input
    items = list(input)
    for place, output in replacements.items():
        items[place] = cast(TResponseInputItem, {**items[place], "output": output})
    return items
