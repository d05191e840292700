"""Learning from the SDK how a request ended. It keeps no finish reason, so each one is inferred."""

import re
from collections.abc import AsyncGenerator, AsyncIterator, Sequence

from agents import ModelBehaviorError
from agents.items import TResponseOutputItem, TResponseStreamEvent

from toolspool._adapter import Recovery
from toolspool.openai_agents.items import Block, note_calls

# The SDK reports an incomplete response as an error, and gives the reason only in its message.
INCOMPLETE_REASON = re.compile(r"incomplete_details=.*?reason='(\w+)'")

# In the Chat Completions API, the SDK makes up this refusal for the finish reason `content_filter`.
CONTENT_FILTER_REFUSAL = "Response withheld by the provider's content filter"


def outcome_of_error(error: Exception) -> Exception | str:
    if isinstance(error, ModelBehaviorError) and (found := INCOMPLETE_REASON.search(str(error))):
        return found[1]
    return error


def outcome_of_output(output: Sequence[TResponseOutputItem]) -> str | None:
    for item in output:
        if item.type != "message":
            continue
        for part in item.content:
            if part.type == "refusal" and part.refusal.startswith(CONTENT_FILTER_REFUSAL):
                return "content_filter"
    return "stop" if output else None


class Attempt:
    """One streamed response. Its events are held back until it has content, or has ended with no need of a retry."""

    def __init__(self, recovery: Recovery[Block]) -> None:
        self.is_retried = False
        self._recovery = recovery
        self._was_seen = False
        self._is_reported = False

    async def relay(self, events: AsyncIterator[TResponseStreamEvent]) -> AsyncGenerator[TResponseStreamEvent]:
        held: list[TResponseStreamEvent] = []
        try:
            async for event in events:
                held.append(event)
                await self._look_at(event)
                if self._was_seen or (self._is_reported and not self.is_retried):
                    while held:
                        yield held.pop(0)
        except Exception as error:
            await self._report(outcome_of_error(error))
            if not self.is_retried:
                for event in held:
                    yield event
                raise
        finally:
            # The SDK's stream has a tracing span open, which only this task may close.
            if isinstance(events, AsyncGenerator):
                await events.aclose()

        if not self.is_retried:
            for event in held:
                yield event

    async def _look_at(self, event: TResponseStreamEvent) -> None:
        if event.type == "response.completed":
            note_calls(event.response.output)
            await self._report(outcome_of_output(event.response.output))
        elif event.type == "response.incomplete":
            details = event.response.incomplete_details
            await self._report(details.reason if details else None)
        elif event.type == "response.failed" and event.response.error:
            await self._report(ModelBehaviorError(event.response.error.model_dump_json()))
        elif event.type.endswith(".delta") and event.type != "response.refusal.delta":
            self._was_seen = True

    async def _report(self, outcome: Exception | str | None) -> None:
        """After an event that ends a response badly, the SDK raises an error too. Only the first is reported."""
        if not self._is_reported:
            self._is_reported = True
            self.is_retried = await self._recovery.aretries(outcome, was_seen=self._was_seen)
