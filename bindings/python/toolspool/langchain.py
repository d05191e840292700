"""toolspool for LangChain's agents: `create_agent(model, tools, middleware=[ToolspoolMiddleware()])`."""

import json
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any

from langchain.agents.middleware import (
    AgentMiddleware,
    AgentState,
    ModelRequest,
    ModelResponse,
    SummarizationMiddleware,
)
from langchain.agents.structured_output import StructuredOutputValidationError
from langchain_core.exceptions import ModelRefusalError
from langchain_core.messages import AIMessage, AnyMessage, BaseMessage, HumanMessage, ToolMessage
from langchain_core.tools import BaseTool, StructuredTool
from langgraph.runtime import Runtime

from toolspool._adapter import READ_RESULT, History, Recovery
from toolspool._calls import in_thread
from toolspool.errors import ArgumentError
from toolspool.guard import ToolResult, attachment
from toolspool.spool import Toolspool

__all__ = ["ToolspoolMiddleware"]

Block = dict[str, Any]

# Each provider's integration passes on its own API's name for the finish reason.
FINISH_REASON_KEYS = ("stop_reason", "stopReason", "finish_reason", "done_reason", "status")


class ToolspoolMiddleware(AgentMiddleware[Any, Any, Any]):
    """Bounds tool results, adds the tool `read_result`, and recovers when the provider refuses or rejects a result."""

    def __init__(self, spool: Toolspool | None = None) -> None:
        self.spool = spool or Toolspool()
        self.tools = [_read_tool(self.spool)]

    def wrap(self, summarizer: SummarizationMiddleware[Any, Any]) -> AgentMiddleware[Any, Any, Any]:
        """Makes a `SummarizationMiddleware` count and summarise results as the model has them, and not whole."""
        if not isinstance(summarizer, SummarizationMiddleware):
            raise ArgumentError(f"only LangChain's own SummarizationMiddleware can be wrapped, not {type(summarizer)}")
        return _GuardedSummarizer(self.spool, summarizer)

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        recovery = self._begin(request)
        while True:
            try:
                response = handler(request.override(messages=_guarded(request.messages, recovery)))
            except Exception as error:
                if not recovery.retries(_outcome_of_error(error)):
                    raise
            else:
                if not recovery.retries(_finish_reason(response.result)):
                    return response

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]
    ) -> ModelResponse[Any]:
        recovery = await in_thread(self._begin, request)
        while True:
            try:
                response = await handler(request.override(messages=_guarded(request.messages, recovery)))
            except Exception as error:
                if not await recovery.aretries(_outcome_of_error(error)):
                    raise
            else:
                if not await recovery.aretries(_finish_reason(response.result)):
                    return response

    def _begin(self, request: ModelRequest[Any]) -> Recovery[Block]:
        tools = [tool.name for tool in request.tools if isinstance(tool, BaseTool)]
        return Recovery(self.spool, _history_of(request.messages), tools)


class _GuardedSummarizer(AgentMiddleware[Any, Any, Any]):
    """A summariser reads the agent's state, so it would send a withheld result to the provider again."""

    def __init__(self, spool: Toolspool, summarizer: SummarizationMiddleware[Any, Any]) -> None:
        self._spool = spool
        self._summarizer = summarizer

    @property
    def name(self) -> str:
        return self._summarizer.name

    def before_model(self, state: AgentState[Any], runtime: Runtime[Any]) -> dict[str, Any] | None:
        update = self._summarizer.before_model(self._as_sent(state), runtime)
        return _with_originals(update, state)

    async def abefore_model(self, state: AgentState[Any], runtime: Runtime[Any]) -> dict[str, Any] | None:
        update = await self._summarizer.abefore_model(await in_thread(self._as_sent, state), runtime)
        return _with_originals(update, state)

    def _as_sent(self, state: AgentState[Any]) -> AgentState[Any]:
        recovery = Recovery(self._spool, _history_of(state["messages"]), [READ_RESULT])
        return {**state, "messages": _guarded(state["messages"], recovery)}


def _with_originals(update: dict[str, Any] | None, state: AgentState[Any]) -> dict[str, Any] | None:
    """A summariser's update, in which each result that it kept is whole again."""
    if update is None:
        return None
    originals = {message.id: message for message in state["messages"] if isinstance(message, ToolMessage)}
    return {**update, "messages": [originals.get(message.id, message) for message in update["messages"]]}


def _read_tool(spool: Toolspool) -> BaseTool:
    def read(**arguments: object) -> str:
        return spool.read_result(arguments)

    definition = spool.read_tool
    return StructuredTool(
        name=definition["name"], description=definition["description"], args_schema=definition["inputSchema"], func=read
    )


def _history_of(messages: Sequence[AnyMessage]) -> History[Block]:
    history: History[Block] = History()
    tools_by_call: dict[str | None, str] = {}
    for place, message in enumerate(messages):
        if isinstance(message, HumanMessage):
            history.add_user_text(message.text)
        elif isinstance(message, AIMessage):
            history.add_response()
            tools_by_call.update((call["id"], call["name"]) for call in message.tool_calls)
        elif isinstance(message, ToolMessage):
            text, blocks = _split(message)
            tool = message.name or tools_by_call.get(message.tool_call_id, "")
            attachments = [_attachment(block) for block in blocks]
            result = ToolResult(message.tool_call_id, tool, text, attachments, failed=message.status == "error")
            history.add_result(place, result, blocks)
    return history


def _split(message: ToolMessage) -> tuple[str, list[Block]]:
    """The text of a result, and its other blocks."""
    if isinstance(message.content, str):
        return message.content, []

    texts: list[str] = []
    blocks: list[Block] = []
    for block in message.content:
        if isinstance(block, str):
            texts.append(block)
        elif block.get("type") == "text":
            texts.append(block.get("text", ""))
        elif block.get("type") == "json":
            texts.append(json.dumps(block.get("json"), ensure_ascii=False, default=str))
        else:
            blocks.append(block)
    return "\n".join(texts), blocks


def _attachment(block: Block) -> Mapping[str, object]:
    """LangChain has a form of its own for data. A block may also be in a provider's form, which the guard knows."""
    data = block.get("base64") or block.get("data")
    if isinstance(data, str) and "mime_type" in block:
        return attachment(block["mime_type"], data)
    return block


def _guarded(messages: Sequence[AnyMessage], recovery: Recovery[Block]) -> list[AnyMessage]:
    sent = list(messages)
    for place, content in recovery.replacements(lambda text: {"type": "text", "text": text}).items():
        sent[place] = sent[place].model_copy(update={"content": content})
    return sent


def _outcome_of_error(error: Exception) -> Exception | str | None:
    """Two of LangChain's errors stand for a response, whose finish reason says whether it was a refusal."""
    if isinstance(error, StructuredOutputValidationError):
        return _finish_reason([error.ai_message])
    if isinstance(error, ModelRefusalError) and error.raw_message is not None:
        return _finish_reason([error.raw_message])
    return error


def _finish_reason(response: Sequence[BaseMessage]) -> str | None:
    for message in response:
        metadata = message.response_metadata
        if details := metadata.get("incomplete_details"):
            return str(details.get("reason"))
        for key in FINISH_REASON_KEYS:
            if reason := metadata.get(key):
                return str(reason)
    return None
