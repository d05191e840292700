"""A model that sends its requests through the guard."""

from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any, cast

from pydantic_ai import RunContext
from pydantic_ai.messages import (
    FinalResultEvent,
    ModelMessage,
    ModelResponse,
    ModelResponseStreamEvent,
    PartEndEvent,
    PartStartEvent,
)
from pydantic_ai.models import Model, ModelRequestParameters, StreamedResponse
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.settings import ModelSettings

from toolspool._adapter import Recovery
from toolspool._calls import in_thread
from toolspool.pydantic_ai.messages import Block, begin, guarded, unguarded
from toolspool.spool import Toolspool


class GuardedModel(WrapperModel):
    def __init__(self, spool: Toolspool, model: Model) -> None:
        super().__init__(model)
        self._spool = spool

    async def request(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> ModelResponse:
        messages = unguarded(messages)
        recovery = await in_thread(begin, self._spool, messages, model_request_parameters)
        while True:
            try:
                response = await super().request(guarded(messages, recovery), model_settings, model_request_parameters)
            except Exception as error:
                if not await recovery.aretries(error):
                    raise
            else:
                if not await recovery.aretries(response.finish_reason):
                    return response

    @asynccontextmanager
    async def request_stream(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
        run_context: RunContext[Any] | None = None,
    ) -> AsyncGenerator[StreamedResponse]:
        messages = unguarded(messages)
        recovery = await in_thread(begin, self._spool, messages, model_request_parameters)
        while True:
            async with AsyncExitStack() as stack:
                sent = guarded(messages, recovery)
                opening = self.wrapped.request_stream(sent, model_settings, model_request_parameters, run_context)
                try:
                    stream = HeldStream(await stack.enter_async_context(opening), recovery)
                    has_content = await stream.hold_until_content()
                except Exception as error:
                    if await recovery.aretries(error):
                        continue
                    raise

                if has_content or not await recovery.aretries(stream.finish_reason):
                    yield cast(StreamedResponse, stream)
                    return


class HeldStream:
    """Stands for a stream whose first events were read early, so that the caller sees nothing of a retried attempt."""

    def __init__(self, stream: StreamedResponse, recovery: Recovery[Block]) -> None:
        self._stream = stream
        self._recovery = recovery
        self._held: list[ModelResponseStreamEvent] = []
        self._has_content = False
        self._events = self._relay()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def __aiter__(self) -> AsyncIterator[ModelResponseStreamEvent]:
        return self._events

    async def hold_until_content(self) -> bool:
        """Says whether there is content. If not, the stream has ended."""
        async for event in self._stream:
            self._held.append(event)
            if _has_content(event):
                self._has_content = True
                break
        return self._has_content

    async def _relay(self) -> AsyncIterator[ModelResponseStreamEvent]:
        for event in self._held:
            yield event
        if not self._has_content:
            return

        try:
            async for event in self._stream:
                yield event
        except Exception as error:
            await self._recovery.aretries(error, was_seen=True)
            raise
        await self._recovery.aretries(self._stream.finish_reason, was_seen=True)


def _has_content(event: ModelResponseStreamEvent) -> bool:
    if isinstance(event, PartStartEvent | PartEndEvent):
        return getattr(event.part, "content", None) != ""
    return not isinstance(event, FinalResultEvent)
