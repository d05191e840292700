"""A model that sends its requests through the guard."""

from collections.abc import AsyncIterator
from contextlib import aclosing
from contextvars import ContextVar
from typing import Any

from agents import Model, ModelResponse, ModelSettings, Tool
from agents.items import TResponseStreamEvent

from toolspool._adapter import Recovery
from toolspool._calls import in_thread
from toolspool.openai_agents.items import Block, Input, guarded, history_of, note_calls
from toolspool.openai_agents.outcomes import Attempt, outcome_of_error, outcome_of_output
from toolspool.spool import Toolspool

# An agent outlives a run, and may be in several at once. So what is added to it takes the `Toolspool` from the run, and
# does nothing in a run of the SDK's own `Runner`.
running_spool: ContextVar[Toolspool | None] = ContextVar("running_spool", default=None)

# What the runner asks of a model besides a response. The wrapped model answers these itself.
DELEGATED = (
    "close",
    "get_default_model_settings",
    "get_live_input_mode",
    "get_retry_advice",
    "_cleanup_on_run_end",
    "_get_request_settings",
)


class GuardedModel(Model):
    def __init__(self, model: Model) -> None:
        self._model = model
        for name in DELEGATED:
            if hasattr(model, name):
                setattr(self, name, getattr(model, name))

    @classmethod
    def around(cls, model: Model) -> Model:
        return model if isinstance(model, cls) else cls(model)

    def __getattr__(self, name: str) -> Any:
        # The SDK reads attributes such as `model`, the name, from whichever model it has.
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._model, name)

    async def get_response(
        self,
        system_instructions: str | None,
        input: Input,
        model_settings: ModelSettings,
        tools: list[Tool],
        *args: Any,
        **kwargs: Any,
    ) -> ModelResponse:
        recovery = await in_thread(self._begin, input, tools)
        while True:
            try:
                response = await self._model.get_response(
                    system_instructions, guarded(input, recovery), model_settings, tools, *args, **kwargs
                )
            except Exception as error:
                if not await recovery.aretries(outcome_of_error(error)):
                    raise
            else:
                note_calls(response.output)
                if not await recovery.aretries(outcome_of_output(response.output)):
                    return response

    async def stream_response(
        self,
        system_instructions: str | None,
        input: Input,
        model_settings: ModelSettings,
        tools: list[Tool],
        *args: Any,
        **kwargs: Any,
    ) -> AsyncIterator[TResponseStreamEvent]:
        """Events are held back until there is content, so that the caller sees nothing of a retried attempt."""
        recovery = await in_thread(self._begin, input, tools)
        while True:
            events = self._model.stream_response(
                system_instructions, guarded(input, recovery), model_settings, tools, *args, **kwargs
            )
            attempt = Attempt(recovery)
            async with aclosing(attempt.relay(events)) as relayed:
                async for event in relayed:
                    yield event
            if not attempt.is_retried:
                return

    def _begin(self, input: Input, tools: list[Tool]) -> Recovery[Block]:
        return Recovery(running_spool.get(), history_of(input), [tool.name for tool in tools])
