"""The adapters beside what only one framework has, such as summaries and handoffs."""

import asyncio
import json

import agents
import pydantic
import pydantic_ai
import pytest
from frameworks import LangChain, OpenAiAgents, PydanticAi
from langchain.agents import create_agent
from langchain.agents.middleware import ModelRefusalMiddleware, SummarizationMiddleware
from langchain.agents.structured_output import ProviderStrategy
from langchain_anthropic import ChatAnthropic
from langchain_core.messages import ToolMessage
from langchain_core.runnables import RunnableLambda
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.messages import ToolReturnPart
from toolspool import ArgumentError, Toolspool
from toolspool.langchain import ToolspoolMiddleware
from toolspool.openai_agents import ToolspoolRunner

REFUSED = "notes that the mock-refuses-this"
REFUSED_LATE = "notes that the mock-refuses-late"
READ_BACK = "\ntest case_2000 ... ok\n"

both_ways = pytest.mark.parametrize("streamed", [False, True], ids=["whole", "streamed"])


def results_sent(agent, prompt, streamed=False):
    return json.loads(asyncio.run(agent.ask(prompt, streamed)))["results"]


class Sent(pydantic.BaseModel):
    results: list[str]


@both_ways
def test_langchain_recovers_with_structured_output(model_url, spool, streamed):
    agent = LangChain("anthropic", model_url, spool, {"notes": REFUSED}, response_format=ProviderStrategy(Sent))
    assert "withheld" in results_sent(agent, "Call notes.", streamed)[0]


@both_ways
def test_langchain_recovers_from_a_refusal_that_inner_middleware_raises(model_url, spool, streamed):
    def as_deepagents_does(model, tools, middleware):
        return create_agent(model, tools, middleware=[*middleware, ModelRefusalMiddleware()])

    agent = LangChain("anthropic", model_url, spool, {"notes": REFUSED}, create=as_deepagents_does)
    assert "withheld" in results_sent(agent, "Call notes.", streamed)[0]


@both_ways
def test_langchain_summarises_what_the_model_has_and_keeps_the_rest_whole(model_url, spool, log, streamed):
    summarised = []

    def summarise(messages):
        summarised.extend(message.text for message in messages if isinstance(message, ToolMessage))
        return "Call tests."

    summarizer = SummarizationMiddleware(
        ChatAnthropic(model="mock", base_url=model_url, api_key="none"),
        trigger=("messages", 5),
        keep=("messages", 2),
        summarizer=RunnableLambda(summarise),
    )
    wrapped = ToolspoolMiddleware(spool).wrap(summarizer)
    agent = LangChain("anthropic", model_url, spool, {"notes": REFUSED, "tests": log}, middleware=[wrapped])

    (view,) = results_sent(agent, "Call notes tests.", streamed)
    assert "elided=true" in view
    assert ["withheld" in text for text in summarised] == [True]
    assert [message.text for message in agent.history if isinstance(message, ToolMessage)] == [log]


def test_langchain_wraps_no_middleware_whose_other_hooks_would_be_lost(spool):
    with pytest.raises(ArgumentError, match="ModelRefusalMiddleware"):
        ToolspoolMiddleware(spool).wrap(ModelRefusalMiddleware())


def test_pydantic_ai_counts_the_tokens_of_the_view(model_url, spool, log):
    agent = PydanticAi("anthropic", model_url, spool, {"tests": log}).agent
    limits = pydantic_ai.UsageLimits(count_tokens_before_request=True, input_tokens_limit=5000)
    assert "elided=true" in agent.run_sync("Call tests.", usage_limits=limits).output


def contents_of(messages):
    return [part.content for message in messages for part in message.parts if isinstance(part, ToolReturnPart)]


@both_ways
def test_pydantic_ai_compacts_what_the_model_has_and_keeps_its_history_whole(model_url, spool, log, streamed):
    offered = []

    class Compaction(AbstractCapability):
        async def before_model_request(self, ctx, request_context):
            ctx.request_compaction()
            return request_context

        async def compact_history(self, ctx, request):
            offered[:] = contents_of(request.messages)

    agent = PydanticAi("anthropic", model_url, spool, {"notes": REFUSED, "tests": log}, capabilities=[Compaction()])
    assert results_sent(agent, "Call notes tests.", streamed) == offered
    assert "withheld" in offered[0]
    assert contents_of(agent.history) == [REFUSED, log]


@pytest.mark.parametrize("api", ["anthropic", "chat", "responses"])
def test_pydantic_ai_recovers_in_the_turn_after_a_late_refusal(model_url, spool, api):
    async def converse():
        agent = PydanticAi(api, model_url, spool, {"notes": REFUSED_LATE})
        return [await agent.ask(prompt, streamed=True) for prompt in ("Call notes.", "Go on.")]

    cut_short, sent = asyncio.run(converse())
    assert "results" not in cut_short
    assert "withheld" in sent


def test_openai_agents_recovers_in_the_turn_after_a_late_refusal(model_url, spool, caplog):
    agent = OpenAiAgents("responses", model_url, spool, {"notes": REFUSED_LATE})
    options = {"run_config": agent.config, "session": agents.SQLiteSession("late")}

    async def converse():
        with pytest.raises(agents.ModelBehaviorError, match="content_filter"):
            async for _event in agent.runner.run_streamed(agent.agent, "Call notes.", **options).stream_events():
                pass
        return await agent.runner.run(agent.agent, "Go on.", **options)

    assert "withheld" in asyncio.run(converse()).final_output
    # asyncio complains of a stream that was left open.
    assert "asyncio" not in [record.name for record in caplog.records]


@pytest.mark.parametrize("api", ["chat", "responses"])
def test_openai_agents_follows_a_handoff(model_url, spool, log, api):
    agent = OpenAiAgents(api, model_url, spool, {"tests": log})
    agent.agent = agents.Agent(name="triage", model=agent.agent.model, handoffs=[agents.handoff(agent.agent)])
    assert results_sent(agent, "Call transfer_to_tester tests read_result.")[-1].endswith(READ_BACK)


@pytest.mark.parametrize("api", ["chat", "responses"])
def test_openai_agents_guards_an_agent_that_is_a_tool(model_url, spool, log, api):
    class Nothing(pydantic.BaseModel):
        pass

    agent = OpenAiAgents(api, model_url, spool, {"tests": log})
    tool = agent.agent.as_tool("ask", "Asks.", parameters=Nothing, input_builder=lambda _: "Call tests read_result.")
    agent.agent = agents.Agent(name="lead", model=agent.agent.model, tools=[tool])
    (inner_answer,) = results_sent(agent, "Call ask.")
    assert json.loads(inner_answer)["results"][-1].endswith(READ_BACK)


@pytest.mark.parametrize("api", ["chat", "responses"])
def test_openai_agents_gives_each_run_of_one_agent_its_own_settings(model_url, log, api):
    setup = OpenAiAgents(api, model_url, None, {"tests": log})

    async def sent_by(runner, prompt):
        result = await runner.run(setup.agent, prompt, run_config=setup.config)
        return json.loads(result.final_output)["results"]

    async def run_at_once():
        runners = [ToolspoolRunner(Toolspool(store=store)) for store in ("first", "second")]
        guarded = [sent_by(runner, "Call tests read_result.") for runner in runners]
        return await asyncio.gather(*guarded, sent_by(agents.Runner, "Call tests."))

    first, second, plain = asyncio.run(run_at_once())
    assert plain == [log]
    for store, (view, page) in {"first": first, "second": second}.items():
        assert page.endswith(READ_BACK)
        assert Toolspool(store=store).read_raw(view.split()[0].removeprefix("id=")) == log.encode()
