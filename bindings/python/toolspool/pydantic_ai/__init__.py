"""toolspool for pydantic-ai: `Agent(model, capabilities=[ToolspoolCapability()])`."""

from dataclasses import dataclass, field, replace
from typing import Any

from pydantic_ai import FunctionToolset, RunContext, Tool
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.models import Model, ModelRequestContext

from toolspool._calls import in_thread
from toolspool.pydantic_ai.messages import begin, guarded
from toolspool.pydantic_ai.model import GuardedModel
from toolspool.spool import Toolspool

__all__ = ["ToolspoolCapability"]


@dataclass
class ToolspoolCapability(AbstractCapability[Any]):
    """Bounds tool results, adds the tool `read_result`, and recovers when the provider refuses or rejects a result."""

    spool: Toolspool = field(default_factory=Toolspool)

    def get_toolset(self) -> FunctionToolset[Any]:
        def read(**arguments: object) -> str:
            return self.spool.read_result(arguments)

        definition = self.spool.read_tool
        tool = Tool[Any].from_schema(read, definition["name"], definition["description"], definition["inputSchema"])
        return FunctionToolset([tool], id="toolspool")

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        """Token counts and compaction come before the wrapper model, and they too must not see whole results."""
        messages = request_context.messages
        recovery = await in_thread(begin, self.spool, messages, request_context.model_request_parameters)
        return replace(request_context, messages=guarded(messages, recovery))

    def get_wrapper_model(self, model: Model) -> Model:
        return GuardedModel(self.spool, model)
