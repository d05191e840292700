"""Finding tool results in pydantic-ai's messages, and replacing them."""

import itertools
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TypeGuard

from pydantic_ai.messages import (
    BinaryContent,
    ModelMessage,
    ModelRequest,
    ModelResponse,
    MultiModalContent,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.models import ModelRequestParameters

from toolspool._adapter import History, Recovery
from toolspool.guard import ToolResult, attachment
from toolspool.spool import Toolspool

Block = str | MultiModalContent


class StandIn:
    """Content that is sent in a result's place, and knows that result's own content."""

    original: object


class TextStandIn(str, StandIn):
    pass


class BlocksStandIn(list[Block], StandIn):
    pass


def history_of(messages: list[ModelMessage]) -> History[Block]:
    """A result's place is its number among the results."""
    history: History[Block] = History()
    for message in messages:
        if isinstance(message, ModelResponse):
            history.add_response()
            continue
        for part in message.parts:
            if isinstance(part, UserPromptPart) and isinstance(part.content, str):
                history.add_user_text(part.content)
            elif _is_result(part):
                history.add_result(len(history.results), _result_of(part), list(part.files))
    return history


def _is_result(part: object) -> TypeGuard[ToolReturnPart]:
    """A part with a `tool_kind` has a shape that the framework relies on, so it is left alone."""
    return isinstance(part, ToolReturnPart) and part.tool_kind is None


def _result_of(part: ToolReturnPart) -> ToolResult:
    return ToolResult(
        part.tool_call_id,
        part.tool_name,
        part.model_response_str(wrap_if_error=False),
        [_attachment(file) for file in part.files],
        failed=part.outcome != "success",
        is_json=not isinstance(part.content, str),
    )


def _attachment(file: MultiModalContent) -> Mapping[str, object]:
    if isinstance(file, BinaryContent):
        return attachment(file.media_type, file.base64)
    return {"type": "resource_link", "uri": file.identifier}


def guarded(messages: list[ModelMessage], recovery: Recovery[Block]) -> list[ModelMessage]:
    replacements = recovery.replacements(lambda text: text)
    places = itertools.count()

    def guard(part: ToolReturnPart) -> ToolReturnPart:
        content = replacements.get(next(places))
        if content is None:
            return part
        stand_in = TextStandIn(content) if isinstance(content, str) else BlocksStandIn(content)
        stand_in.original = part.content
        return replace(part, content=stand_in)

    return _map_results(messages, guard)


def unguarded(messages: list[ModelMessage]) -> list[ModelMessage]:
    """Undoes `guarded`."""

    def restore(part: ToolReturnPart) -> ToolReturnPart:
        return replace(part, content=part.content.original) if isinstance(part.content, StandIn) else part

    return _map_results(messages, restore)


def _map_results(
    messages: list[ModelMessage], change: Callable[[ToolReturnPart], ToolReturnPart]
) -> list[ModelMessage]:
    """A message in which nothing changes stays the same object, by which the framework knows it."""
    mapped: list[ModelMessage] = []
    for message in messages:
        if isinstance(message, ModelRequest):
            parts = [change(part) if _is_result(part) else part for part in message.parts]
            if any(new is not old for new, old in zip(parts, message.parts, strict=True)):
                message = replace(message, parts=parts)
        mapped.append(message)
    return mapped


def begin(spool: Toolspool, messages: list[ModelMessage], parameters: ModelRequestParameters) -> Recovery[Block]:
    return Recovery(spool, history_of(messages), [tool.name for tool in parameters.function_tools])
