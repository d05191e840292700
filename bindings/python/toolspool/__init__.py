"""Bounded views of an LLM agent's tool results, with the originals kept whole.

    spool = Toolspool()
    answer = spool.view(output, tool="tests")
    spool.read(answer.id, lines="120-180")

The adapters for agent frameworks are in `toolspool.langchain`, `toolspool.pydantic_ai` and `toolspool.openai_agents`.
"""

from toolspool.answers import Answer, Receipt
from toolspool.errors import (
    ArgumentError,
    CommandError,
    GuardError,
    InternalError,
    ReadError,
    SettingsError,
    StoreError,
    ToolspoolError,
    WorkspaceError,
)
from toolspool.guard import ToolResult, Turn
from toolspool.spool import Toolspool

__all__ = [
    "Answer",
    "ArgumentError",
    "CommandError",
    "GuardError",
    "InternalError",
    "ReadError",
    "Receipt",
    "SettingsError",
    "StoreError",
    "ToolResult",
    "Toolspool",
    "ToolspoolError",
    "Turn",
    "WorkspaceError",
]
