"""toolspool for the OpenAI Agents SDK: `ToolspoolRunner().run(agent, prompt)`, in place of `Runner.run`."""

import functools
import json
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, ParamSpec, TypeVar

from agents import Agent, FunctionTool, Model, ModelProvider, RunConfig, Runner

from toolspool._adapter import READ_RESULT
from toolspool.openai_agents.model import GuardedModel, running_spool
from toolspool.spool import Toolspool

__all__ = ["ToolspoolRunner"]

P = ParamSpec("P")
T = TypeVar("T")


class ToolspoolRunner:
    """Bounds tool results, adds the tool `read_result`, and recovers when the provider refuses or rejects a result.

    `run`, `run_sync` and `run_streamed` take the arguments of `Runner`'s. They add to the agent that they are given,
    and to the agents that it hands off to or has as tools.
    """

    def __init__(self, spool: Toolspool | None = None) -> None:
        self.spool = spool or Toolspool()
        self.run = self._guarded_async(Runner.run)
        self.run_sync = self._guarded(Runner.run_sync)
        self.run_streamed = self._guarded(Runner.run_streamed)

    def add_to(self, agent: Agent[Any]) -> None:
        """Adds to an agent that a run cannot find by itself, such as one that a `Handoff` of your own chooses."""
        pending = [agent]
        visited: set[int] = set()
        while pending:
            agent = pending.pop()
            if id(agent) in visited:
                continue
            visited.add(id(agent))
            pending += _agents_inside(agent)

            agent.model = _guarded_choice(agent.model)
            if all(tool.name != READ_RESULT for tool in agent.tools):
                agent.tools = [*agent.tools, _read_tool(self.spool.read_tool)]

    def _guarded(self, run: Callable[P, T]) -> Callable[P, T]:
        @functools.wraps(run)
        def guarded_run(*args: P.args, **kwargs: P.kwargs) -> T:
            with self._running(args, kwargs):
                return run(*args, **kwargs)

        return guarded_run

    def _guarded_async(self, run: Callable[P, Coroutine[Any, Any, T]]) -> Callable[P, Coroutine[Any, Any, T]]:
        @functools.wraps(run)
        async def guarded_run(*args: P.args, **kwargs: P.kwargs) -> T:
            with self._running(args, kwargs):
                return await run(*args, **kwargs)

        return guarded_run

    @contextmanager
    def _running(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Iterator[None]:
        """Guards a run with these arguments, and the tasks that it starts."""
        self.add_to(args[0] if args else kwargs["starting_agent"])
        kwargs["run_config"] = _guarded_config(kwargs.get("run_config"))
        token = running_spool.set(self.spool)
        try:
            yield
        finally:
            running_spool.reset(token)


class GuardedProvider(ModelProvider):
    def __init__(self, provider: ModelProvider) -> None:
        self._provider = provider

    def get_model(self, model_name: str | None) -> Model:
        return GuardedModel.around(self._provider.get_model(model_name))

    async def aclose(self) -> None:
        await self._provider.aclose()


def _agents_inside(agent: Agent[Any]) -> list[Agent[Any]]:
    """The SDK has no public name for the agent in a `handoff()` or an `as_tool()`."""
    found = [getattr(tool, "_agent_instance", None) for tool in agent.tools]
    for handoff in agent.handoffs:
        reference = getattr(handoff, "_agent_ref", None)
        found.append(reference() if reference else handoff)
    return [inner for inner in found if isinstance(inner, Agent)]


def _guarded_config(chosen: Any) -> RunConfig:
    """Only the run's own provider knows where a model's name leads, so names are guarded there."""
    config = chosen if isinstance(chosen, RunConfig) else RunConfig(**(chosen or {}))
    return replace(config, model=_guarded_choice(config.model), model_provider=GuardedProvider(config.model_provider))


def _guarded_choice(model: Model | str | None) -> Model | str | None:
    return GuardedModel.around(model) if isinstance(model, Model) else model


def _read_tool(definition: dict[str, Any]) -> FunctionTool:
    async def read(context: object, arguments: str) -> str:
        spool = running_spool.get()
        assert spool, "the tool is enabled only in a guarded run"
        try:
            return await spool.aread_result(json.loads(arguments or "{}"))
        except json.JSONDecodeError as error:
            return f"error: the arguments are not JSON: {error}"

    return FunctionTool(
        name=definition["name"],
        description=definition["description"],
        params_json_schema=definition["inputSchema"],
        on_invoke_tool=read,
        strict_json_schema=False,
        is_enabled=lambda context, agent: running_spool.get() is not None,
    )
