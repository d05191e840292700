"""An agent in each framework, behind one interface: `await agent.ask(prompt, streamed)` gives its final text.

An agent is made from an API's name, the model's URL, a `Toolspool`, its tools' outputs by name, and any options of the
framework's own. An output that is bytes is a PNG image, and a `TextFile` is a file in base64. Each agent keeps its
history between prompts.
"""

import asyncio
import base64
from dataclasses import dataclass

import agents
import openai
import pydantic_ai
from langchain.agents import create_agent
from langchain_anthropic import ChatAnthropic
from langchain_core.tools import StructuredTool
from langchain_openai import ChatOpenAI
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.openai import OpenAIProvider
from toolspool.langchain import ToolspoolMiddleware
from toolspool.openai_agents import ToolspoolRunner
from toolspool.pydantic_ai import ToolspoolCapability


@dataclass
class TextFile:
    text: str


def returning(output, agent):
    def tool():
        """Does the work."""
        if isinstance(output, TextFile):
            return agent.text_file(output.text.encode())
        return agent.image(output) if isinstance(output, bytes) else output

    return tool


class LangChain:
    def __init__(self, api, url, spool, outputs, create=create_agent, middleware=(), **options):
        if api == "anthropic":
            model = ChatAnthropic(model="mock", base_url=url, api_key="none", max_retries=0)
        else:
            responses = api == "responses"
            model = ChatOpenAI(model="mock", base_url=f"{url}/v1", api_key="none", use_responses_api=responses)
        tools = [StructuredTool.from_function(returning(output, self), name=name) for name, output in outputs.items()]
        self.agent = create(model, tools, middleware=[*middleware, ToolspoolMiddleware(spool)], **options)
        self.history = []

    @staticmethod
    def image(data):
        return [{"type": "image", "base64": base64.b64encode(data).decode(), "mime_type": "image/png"}]

    @staticmethod
    def text_file(data):
        return [{"type": "file", "base64": base64.b64encode(data).decode(), "mime_type": "text/plain"}]

    async def ask(self, prompt, streamed):
        state = {"messages": [*self.history, {"role": "user", "content": prompt}]}
        if streamed:
            async for mode, part in self.agent.astream(state, stream_mode=["messages", "values"]):
                if mode == "values":
                    state = part
        else:
            state = await asyncio.to_thread(self.agent.invoke, state)
        self.history = state["messages"]
        return self.history[-1].text


class PydanticAi:
    def __init__(self, api, url, spool, outputs, capabilities=()):
        if api == "anthropic":
            model = AnthropicModel("mock", provider=AnthropicProvider(base_url=url, api_key="none"))
        else:
            kind = OpenAIResponsesModel if api == "responses" else OpenAIChatModel
            model = kind("mock", provider=OpenAIProvider(base_url=f"{url}/v1", api_key="none"))
        tools = [pydantic_ai.Tool(returning(output, self), name=name) for name, output in outputs.items()]
        self.agent = pydantic_ai.Agent(model, tools=tools, capabilities=[*capabilities, ToolspoolCapability(spool)])
        self.history = []

    @staticmethod
    def image(data):
        return pydantic_ai.BinaryContent(data, media_type="image/png")

    @staticmethod
    def text_file(data):
        return pydantic_ai.BinaryContent(data, media_type="text/plain")

    async def ask(self, prompt, streamed):
        if streamed:
            async with self.agent.run_stream(prompt, message_history=self.history) as result:
                text = await result.get_output()
        else:
            result = await self.agent.run(prompt, message_history=self.history)
            text = result.output
        self.history = result.all_messages()
        return text


class OpenAiAgents:
    def __init__(self, api, url, spool, outputs):
        client = openai.AsyncOpenAI(base_url=f"{url}/v1", api_key="none")
        tools = [agents.function_tool(returning(output, self), name_override=name) for name, output in outputs.items()]
        # One API has its model by name, and the other as an object.
        if api == "responses":
            model = "mock"
        else:
            model = agents.OpenAIChatCompletionsModel("mock", client)
        self.config = agents.RunConfig(
            model_provider=agents.OpenAIProvider(openai_client=client), tracing_disabled=True
        )
        self.agent = agents.Agent(name="tester", model=model, tools=tools)
        self.runner = ToolspoolRunner(spool)
        self.history = []

    @staticmethod
    def image(data):
        return agents.ToolOutputImage(image_url=f"data:image/png;base64,{base64.b64encode(data).decode()}")

    @staticmethod
    def text_file(data):
        url = f"data:text/plain;base64,{base64.b64encode(data).decode()}"
        return agents.ToolOutputFileContent(file_data=url, filename="tests.log")

    async def ask(self, prompt, streamed):
        items = [*self.history, {"role": "user", "content": prompt}]
        if streamed:
            result = self.runner.run_streamed(self.agent, items, run_config=self.config)
            async for _event in result.stream_events():
                pass
        else:
            result = await self.runner.run(self.agent, items, run_config=self.config)
        self.history = result.to_input_list()
        return result.final_output
