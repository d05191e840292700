"""Finding tool results in pydantic-ai's messages, and replacing them."""

import itertools
from collections.abc import Mapping
from dataclasses import replace
from typing import TypeGuard

from pydantic_ai.messages import (
    BinaryContent,
    ModelMessage,
    ModelRequest,
    ModelRequestPart,
    ModelResponse,
    MultiModalContent,
    ToolReturnPart,
    UserPromptPart,
)

from toolspool._adapter import History, Recovery
from toolspool.guard import ToolResult, attachment

Block = str | MultiModalContent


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

    def guarded_part(part: ModelRequestPart) -> ModelRequestPart:
        if _is_result(part) and (place := next(places)) in replacements:
            return replace(part, content=replacements[place])
        return part

    return [
        replace(message, parts=[guarded_part(part) for part in message.parts])
        if isinstance(message, ModelRequest)
        else message
        for message in messages
    ]
