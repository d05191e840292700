"""Compares the evidence in a view with what two frameworks' own offloading shows, in the same number of bytes.

Usage: `python -m checks.bindings.peers FOLDER`, with the packages of `peers.txt` installed. FOLDER has logs and their
`labels.jsonl`, as docs/evidence.md describes. Each framework runs with its defaults and a scripted model.
"""

import json
import re
import statistics
import sys
import tempfile
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Self

from langchain_core.language_models import FakeMessagesListChatModel
from langchain_core.messages import AIMessage
from pydantic_ai import Agent
from pydantic_ai.messages import ModelMessage, ModelResponse, TextPart, ToolCallPart, ToolReturnPart
from pydantic_ai.models.function import AgentInfo, FunctionModel
from toolspool import Toolspool

MIN_BUDGET = 1024
COLOUR = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")
COMPARED_CHARACTERS = 160


def tool_of(log: str) -> Callable[[], str]:
    def build() -> str:
        """Builds the project."""
        return log

    return build


class ScriptedModel(FakeMessagesListChatModel):
    def bind_tools(self, *args: object, **kwargs: object) -> Self:
        return self


def deepagents_shows(log: str) -> str:
    call = AIMessage("", tool_calls=[{"name": "build", "args": {}, "id": "call_1"}])
    model = ScriptedModel(responses=[call, AIMessage("Done.")])
    agent = import_module("deepagents").create_deep_agent(model, tools=[tool_of(log)])
    return str(agent.invoke({"messages": [("user", "Build.")]})["messages"][-2].text)


def harness_shows(log: str) -> str:
    def respond(messages: list[ModelMessage], info: AgentInfo) -> ModelResponse:
        for part in messages[-1].parts:
            if isinstance(part, ToolReturnPart):
                return ModelResponse([TextPart(part.model_response_str())])
        return ModelResponse([ToolCallPart("build")])

    harness = import_module("pydantic_ai_harness.tool_output_limits")
    limits = harness.ToolOutputLimits(store=harness.LocalFileOverflowStore())
    agent = Agent(FunctionModel(respond), tools=[tool_of(log)], capabilities=[limits])
    return agent.run_sync("Build.").output


def view_within(log: str, size: int, store: str) -> str:
    """No budget is under 1 KiB. Where a peer shows less than that, the view loses its end."""
    view = Toolspool(store=store, budget=max(size, MIN_BUDGET)).view(log).text
    return view.encode()[:size].decode(errors="ignore")


def squeezed(text: str) -> str:
    return "".join(character for character in COLOUR.sub("", text) if character.isprintable() and character != " ")


def evidence_of(log: str, ranges: list[list[int]]) -> set[str]:
    """The labelled lines, each as a terminal leaves it."""
    lines = log.split("\n")
    evidence = set()
    for first, last in ranges:
        for line in lines[first - 1 : last]:
            frames = [squeezed(frame) for frame in line.split("\r")]
            last_frame = next(filter(None, reversed(frames)), "")
            if len(last_frame) >= 4 and re.search(r"\w", last_frame):
                evidence.add(last_frame[:COMPARED_CHARACTERS])
    return evidence


def recall(evidence: set[str], shown: str) -> float:
    text = squeezed(shown)
    return statistics.fmean(line in text for line in evidence)


def compare(name: str, shows: Callable[[str], str], folder: Path, store: str) -> None:
    sizes, theirs, ours = [], [], []
    for label in map(json.loads, (folder / "labels.jsonl").read_text().splitlines()):
        log = (folder / f"{label['id']}.log").read_bytes().decode(errors="replace")
        evidence = evidence_of(log, label["lines"])
        shown = shows(log)
        if not evidence or shown == log:
            continue
        sizes.append(len(shown.encode()))
        theirs.append(recall(evidence, shown))
        ours.append(recall(evidence, view_within(log, sizes[-1], store)))

    print(
        f"{name}: cuts {len(sizes)} logs to a median of {statistics.median(sizes):.0f} bytes;"
        f" recall {statistics.fmean(theirs):.2f}, and of a view {statistics.fmean(ours):.2f}"
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as store:
        compare("deepagents", deepagents_shows, Path(sys.argv[1]), store)
        compare("pydantic-ai-harness", harness_shows, Path(sys.argv[1]), store)


if __name__ == "__main__":
    main()
