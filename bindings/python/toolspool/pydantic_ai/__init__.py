"""toolspool for pydantic-ai: `Agent(model, capabilities=[ToolspoolCapability()])`."""

from dataclasses import dataclass, field
from typing import Any

from pydantic_ai import FunctionToolset, Tool
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.models import Model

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

    def get_wrapper_model(self, model: Model) -> Model:
        return GuardedModel(self.spool, model)
