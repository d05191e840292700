"""What the adapters for agent frameworks share.

An adapter changes only the request that goes to the model. The framework's history keeps each tool's own output.
"""

import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from toolspool._calls import awaitable
from toolspool.errors import ToolspoolError
from toolspool.guard import ToolResult, Turn
from toolspool.spool import Toolspool

Block = TypeVar("Block")

READ_RESULT = "read_result"

logger = logging.getLogger("toolspool")


@dataclass
class History(Generic[Block]):
    """The tool results in a framework's messages. `Block` is the framework's type for an image or a file."""

    results: list[ToolResult] = field(default_factory=list)
    places: list[int] = field(default_factory=list)
    """For each result, a key by which the adapter finds it again."""
    blocks: list[list[Block]] = field(default_factory=list)
    """For each result, its attachments as the framework has them."""
    answered: int = 0
    opening: str = ""

    def add_user_text(self, text: str) -> None:
        self.opening = self.opening or text

    def add_response(self) -> None:
        self.answered = len(self.results)

    def add_result(self, place: int, result: ToolResult, blocks: list[Block]) -> None:
        self.places.append(place)
        self.results.append(result)
        self.blocks.append(blocks)


class Recovery(Generic[Block]):
    """A `Turn` that cannot fail. After a fault of toolspool's, the agent goes on as it would without it."""

    def __init__(self, spool: Toolspool | None, history: History[Block], tools: Iterable[str | None]) -> None:
        self._history = history
        self._turn: Turn | None = None
        if spool is None or not history.results:
            return

        read_tool = READ_RESULT if READ_RESULT in tools else None
        try:
            self._turn = spool.turn(
                history.results, answered=history.answered, opening=history.opening, read_tool=read_tool
            )
        except ToolspoolError as error:
            logger.warning("tool results are sent as they are: %s", error)

    def replacements(self, text_block: Callable[[str], Block]) -> dict[int, str | list[Block]]:
        """The content that is sent in place of each changed result, by that result's place."""
        if self._turn is None:
            return {}

        replacements: dict[int, str | list[Block]] = {}
        for place, blocks, form in zip(self._history.places, self._history.blocks, self._turn.forms, strict=True):
            if form is None:
                continue
            texts = [part for part in form if isinstance(part, str)]
            if len(texts) == len(form):
                replacements[place] = "\n".join(texts)
            else:
                replacements[place] = [text_block(part) if isinstance(part, str) else blocks[part] for part in form]
        return replacements

    def retries(self, outcome: BaseException | str | None, *, was_seen: bool = False) -> bool:
        """Reports an exception or a finish reason, and says whether the request is to be sent again."""
        if self._turn is None:
            return False
        try:
            if isinstance(outcome, BaseException):
                return self._turn.failed(outcome, was_seen=was_seen)
            return self._turn.finished(outcome, was_seen=was_seen)
        except ToolspoolError as error:
            logger.warning("the model's response is passed on as it is: %s", error)
            return False

    aretries = awaitable(retries)
