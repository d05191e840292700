"""toolspool for the OpenAI Agents SDK: `ToolspoolRunner().run(agent, prompt)`, in place of `Runner.run`."""

import functools
import json
from collections.abc import Callable
from dataclasses import replace
from typing import Any, ParamSpec, TypeVar

from agents import Agent, FunctionTool, Model, ModelProvider, RunConfig, Runner

from toolspool._adapter import READ_RESULT
from toolspool.openai_agents.model import GuardedModel
from toolspool.spool import Toolspool

__all__ = ["ToolspoolRunner"]

P = ParamSpec("P")
T = TypeVar("T")


class ToolspoolRunner:
    """Bounds tool results, adds the tool `read_result`, and recovers when the provider refuses or rejects a result.

    `run`, `run_sync` and `run_streamed` take the arguments of `Runner`'s. They add to the agent that they are given,
    and to the agents that it hands off to.
    """

    def __init__(self, spool: Toolspool | None = None) -> None:
        self.spool = spool or Toolspool()
        self.run = self._guarded(Runner.run)
        self.run_sync = self._guarded(Runner.run_sync)
        self.run_streamed = self._guarded(Runner.run_streamed)

    def add_to(self, agent: Agent[Any]) -> None:
        """Adds to an agent that a run cannot find by itself, because it is inside a `handoff()` or an `as_tool()`."""
        pending = [agent]
        visited: set[int] = set()
        while pending:
            agent = pending.pop()
            if id(agent) in visited:
                continue
            visited.add(id(agent))
            pending += [handoff for handoff in agent.handoffs if isinstance(handoff, Agent)]

            agent.model = _guarded_choice(self.spool, agent.model)
            if all(tool.name != READ_RESULT for tool in agent.tools):
                agent.tools = [*agent.tools, _read_tool(self.spool)]

    def _guarded(self, run: Callable[P, T]) -> Callable[P, T]:
        @functools.wraps(run)
        def guarded_run(*args: P.args, **kwargs: P.kwargs) -> T:
            agent: Any = args[0] if args else kwargs["starting_agent"]
            self.add_to(agent)
            kwargs["run_config"] = self._guarded_config(kwargs.get("run_config"))
            return run(*args, **kwargs)

        return guarded_run

    def _guarded_config(self, chosen: Any) -> RunConfig:
        """Only the run's own provider knows where a model's name leads, so names are guarded there."""
        config = chosen if isinstance(chosen, RunConfig) else RunConfig(**(chosen or {}))
        provider = GuardedProvider(self.spool, config.model_provider)
        return replace(config, model=_guarded_choice(self.spool, config.model), model_provider=provider)


class GuardedProvider(ModelProvider):
    def __init__(self, spool: Toolspool, provider: ModelProvider) -> None:
        self._spool = spool
        self._provider = provider

    def get_model(self, model_name: str | None) -> Model:
        return GuardedModel.around(self._spool, self._provider.get_model(model_name))

    async def aclose(self) -> None:
        await self._provider.aclose()


def _guarded_choice(spool: Toolspool, model: Model | str | None) -> Model | str | None:
    return GuardedModel.around(spool, model) if isinstance(model, Model) else model


def _read_tool(spool: Toolspool) -> FunctionTool:
    async def read(context: object, arguments: str) -> str:
        try:
            return await spool.aread_result(json.loads(arguments or "{}"))
        except json.JSONDecodeError as error:
            return f"error: the arguments are not JSON: {error}"

    definition = spool.read_tool
    return FunctionTool(
        name=definition["name"],
        description=definition["description"],
        params_json_schema=definition["inputSchema"],
        on_invoke_tool=read,
        strict_json_schema=False,
    )
