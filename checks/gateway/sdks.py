"""The vendors' own SDKs go through a refusal unawares, in each API, streamed and not.

cargo build --bin toolspool --example provider
python -m checks.gateway.sdks target/debug/toolspool target/debug/examples/provider
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import anthropic
import openai
from google import genai

from checks.gateway.running import gateway, original

LOG = "".join(f'line {number}: "naïve"\t\\ 🙂\r\n' for number in range(9000))
RESULTS = {"call_a": "A note that the mock-refuses-this.", "call_b": LOG}


@dataclass
class Turn:
    url: str
    streamed: bool
    #: The model has answered the batch, and the user has said more.
    later: bool

    @property
    def opening(self) -> str:
        return f"Go, {'with' if self.streamed else 'without'} a stream."

    def messages(self, *batch: object) -> list[Any]:
        more = [{"role": "assistant", "content": "All done."}, {"role": "user", "content": "More."}]
        return [{"role": "user", "content": self.opening}, *batch, *(more if self.later else [])]


def messages(turn: Turn) -> str:
    client = anthropic.Anthropic(base_url=turn.url, api_key="dummy", max_retries=0)
    calls = [{"type": "tool_use", "id": call, "name": "shell", "input": {}} for call in RESULTS]
    results = [{"type": "tool_result", "tool_use_id": call, "content": text} for call, text in RESULTS.items()]
    history = turn.messages({"role": "assistant", "content": calls}, {"role": "user", "content": results})
    message: anthropic.types.Message
    if turn.streamed:
        with client.messages.stream(model="mock", max_tokens=9, messages=history) as stream:
            message = stream.get_final_message()
    else:
        message = client.messages.create(model="mock", max_tokens=9, messages=history)
    assert message.stop_reason == "end_turn", message
    return "|".join(block.text for block in message.content if block.type == "text")


def chat(turn: Turn) -> str:
    client = openai.OpenAI(base_url=f"{turn.url}/v1", api_key="dummy", max_retries=0)
    calls = [{"type": "function", "id": call, "function": {"name": "shell", "arguments": "{}"}} for call in RESULTS]
    results = [{"role": "tool", "tool_call_id": call, "content": text} for call, text in RESULTS.items()]
    history = turn.messages({"role": "assistant", "tool_calls": calls}, *results)
    completion: openai.types.chat.ChatCompletion
    if turn.streamed:
        with client.chat.completions.stream(model="mock", messages=history) as stream:
            completion = stream.get_final_completion()
    else:
        completion = client.chat.completions.create(model="mock", messages=history)
    assert completion.choices[0].finish_reason == "stop", completion
    return completion.choices[0].message.content or ""


def responses(turn: Turn) -> str:
    client = openai.OpenAI(base_url=f"{turn.url}/v1", api_key="dummy", max_retries=0)
    calls = [{"type": "function_call", "call_id": call, "name": "shell", "arguments": "{}"} for call in RESULTS]
    results = [{"type": "function_call_output", "call_id": call, "output": text} for call, text in RESULTS.items()]
    history = turn.messages(*calls, *results)
    response: openai.types.responses.Response
    if turn.streamed:
        with client.responses.stream(model="mock", input=history) as stream:
            response = stream.get_final_response()
    else:
        response = client.responses.create(model="mock", input=history)
    assert response.status == "completed", response
    return response.output_text


def gemini(turn: Turn) -> str:
    client = genai.Client(api_key="dummy", vertexai=False, http_options={"base_url": turn.url})
    calls = [{"function_call": {"id": call, "name": "shell", "args": {}}} for call in RESULTS]
    results = [
        {"function_response": {"id": call, "name": "shell", "response": {"output": text}}}
        for call, text in RESULTS.items()
    ]
    parts = [[{"text": turn.opening}], calls, results, [{"text": "All done."}], [{"text": "More."}]]
    history: Any = [
        {"role": ["user", "model"][index % 2], "parts": parts[index]} for index in range(3 + 2 * turn.later)
    ]
    if turn.streamed:
        chunks = list(client.models.generate_content_stream(model="mock", contents=history))
    else:
        chunks = [client.models.generate_content(model="mock", contents=history)]
    assert not any(chunk.prompt_feedback for chunk in chunks), chunks
    return "".join(chunk.text or "" for chunk in chunks)


def interactions(turn: Turn) -> str:
    client = genai.Client(api_key="dummy", vertexai=False, http_options={"base_url": turn.url})
    calls = [{"type": "function_call", "id": call, "name": "shell", "arguments": {}} for call in RESULTS]
    results = [{"type": "function_result", "call_id": call, "result": text} for call, text in RESULTS.items()]
    opening, *more = (
        {"type": kind, "content": [{"type": "text", "text": text}]}
        for kind, text in [("user_input", turn.opening), ("model_output", "All done."), ("user_input", "More.")]
    )
    history: Any = [opening, *calls, *results, *(more if turn.later else [])]
    answer: Any = client.interactions.create(model="mock", input=history, stream=turn.streamed, store=False)
    if not turn.streamed:
        assert answer.status == "completed", answer
        return str(answer.output_text)
    events = list(answer)
    assert events[-1].interaction.status == "completed", events
    return "".join(event.delta.text for event in events if event.event_type == "step.delta")


def check(ask: Callable[[Turn], str], streamed: bool, binary: Path, provider: subprocess.Popen[str], url: str) -> None:
    def attempts(turn: Turn) -> list[dict[str, str]]:
        """The results in each request that one turn makes of the provider."""
        assert ask(turn) == "All done."
        assert provider.stdin and provider.stdout
        print(file=provider.stdin, flush=True)
        requests = json.loads(provider.stdout.readline())
        return [{result["call_id"]: result["text"] for result in request["results"]} for request in requests]

    with tempfile.TemporaryDirectory() as store:
        with gateway(binary, store, url) as front:
            refused, stubs = attempts(Turn(front, streamed, later=False))
            assert refused["call_a"] == RESULTS["call_a"]
            assert all(stub.startswith("[This result was withheld.") for stub in stubs.values()), stubs
            assert {call: original(binary, store, stub) for call, stub in stubs.items()} == RESULTS
            assert attempts(Turn(front, streamed, later=True)) == [stubs]
        with gateway(binary, store, url, "--budget", "2KiB") as front:
            assert attempts(Turn(front, streamed, later=True)) == [stubs]


def main() -> None:
    binary, mock = (Path(argument).resolve() for argument in sys.argv[1:])
    with subprocess.Popen([mock], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as provider:
        assert provider.stdout
        url = provider.stdout.readline().strip()
        for ask in (messages, chat, responses, gemini, interactions):
            for streamed in (False, True):
                check(ask, streamed, binary, provider, url)
                print(f"{ask.__name__}, {'streamed' if streamed else 'whole'}: retried unseen, and the stubs stay")


if __name__ == "__main__":
    main()
