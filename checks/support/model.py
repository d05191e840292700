"""A scripted model on loopback that speaks Anthropic Messages, OpenAI Responses, Chat Completions and Gemini."""

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Json = dict[str, Any]


@dataclass
class Say:
    text: str


@dataclass
class Call:
    """A tool call. `tool` may be the end of the name that the client gave the tool."""

    tool: str
    arguments: Json


@dataclass
class Refuse:
    """The API's structured refusal."""


@dataclass
class Reject:
    """A 400 with this body."""

    error: Json


Move = Say | Call | Refuse


@dataclass
class Request:
    path: str
    headers: dict[str, str]
    body: Json

    @property
    def tools(self) -> list[Json]:
        """The tools on offer, each with its `name` and, for Codex's MCP tools, its `namespace`."""
        found: list[Json] = []
        for tool in self.body.get("tools", []):
            if tool.get("type") == "namespace":
                found += [{"name": inner["name"], "namespace": tool["name"]} for inner in tool["tools"]]
            elif "functionDeclarations" in tool:
                found += [{"name": function["name"]} for function in tool["functionDeclarations"]]
            elif name := tool.get("function", tool).get("name"):
                found.append({"name": name})
        return found

    @property
    def results(self) -> list[str]:
        """The text of every tool result, oldest first."""
        found = []
        for item in self.body.get("messages") or self.body.get("input") or []:
            if item.get("role") == "tool":
                found.append(_text(item["content"]))
            elif item.get("type", "").endswith("_call_output"):
                found.append(_text(item["output"]))
            elif isinstance(item.get("content"), list):
                found += [_text(block["content"]) for block in item["content"] if block["type"] == "tool_result"]
        for content in self.body.get("contents", []):
            responses = [
                part["functionResponse"]["response"] for part in content["parts"] if "functionResponse" in part
            ]
            found += [response.get("output") or response["error"] for response in responses]
        return found


@dataclass
class Model:
    url: str = ""
    #: The generation requests that offered tools. Those for a title or a token count are answered and not kept.
    requests: list[Request] = field(default_factory=list)


@contextmanager
def serve(script: Callable[[Request], Move | Reject]) -> Iterator[Model]:
    model = Model()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            request = Request(self.path.split("?")[0], {k.lower(): v for k, v in self.headers.items()}, body)
            if request.path.endswith("/count_tokens"):
                return self.send("application/json", json.dumps({"input_tokens": len(json.dumps(body)) // 4}))
            if request.path.endswith(":countTokens"):
                return self.send("application/json", json.dumps({"totalTokens": len(json.dumps(body)) // 4}))
            move: Move | Reject = Say("A title")
            if request.tools:
                model.requests.append(request)
                move = script(request)
            if isinstance(move, Reject):
                return self.send("application/json", json.dumps(move.error), status=400)
            events = events_of(move, request, f"call_{len(model.requests):024}")
            self.send("text/event-stream", "".join(map(frame, events)))

        def send(self, content_type: str, text: str, status: int = 200) -> None:
            self.send_response(status)
            self.send_header("content-type", content_type)
            self.send_header("content-length", str(len(text.encode())))
            self.end_headers()
            # A client that was interrupted has hung up.
            with suppress(ConnectionError):
                self.wfile.write(text.encode())

        def log_message(self, format: str, *args: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        model.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield model
        finally:
            server.shutdown()


def events_of(move: Move, request: Request, call_id: str) -> Iterator[Json | str]:
    """The streamed response that makes a move, in the API of the request."""
    dialects = {"messages": _anthropic, "responses": _responses, "completions": _chat, "streamGenerateContent": _gemini}
    endpoint = request.path.replace(":", "/").rsplit("/", 1)[1]
    return dialects[endpoint](move, request, call_id)


def _text(content: str | list[Json]) -> str:
    return content if isinstance(content, str) else "\n".join(block.get("text", "") for block in content)


def frame(event: Json | str) -> str:
    if isinstance(event, str):
        return f"data: {event}\n\n"
    return (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"


def _tool(call: Call, request: Request) -> Json:
    exact = [tool for tool in request.tools if tool["name"] == call.tool]
    matching = exact or [tool for tool in request.tools if tool["name"].endswith(call.tool)]
    # Codex has a `send_input` of its own.
    matching.sort(key=lambda tool: not tool.get("namespace", "").startswith("mcp__"))
    return matching[0] if matching else {"name": call.tool}


def _anthropic(move: Move, request: Request, call_id: str) -> Iterator[Json | str]:
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{call_id}", "type": "message", "role": "assistant", "model": request.body["model"]}
    yield {"type": "message_start", "message": {**message, "content": [], "stop_reason": None, "usage": usage}}
    stop = "refusal"
    if not isinstance(move, Refuse):
        block: Json
        if isinstance(move, Say):
            stop, block, delta = "end_turn", {"type": "text", "text": ""}, {"type": "text_delta", "text": move.text}
        else:
            stop, block = "tool_use", {"type": "tool_use", "id": call_id, "input": {}, **_tool(move, request)}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(move.arguments)}
        yield {"type": "content_block_start", "index": 0, "content_block": block}
        yield {"type": "content_block_delta", "index": 0, "delta": delta}
        yield {"type": "content_block_stop", "index": 0}
    yield {"type": "message_delta", "delta": {"stop_reason": stop, "stop_sequence": None}, "usage": usage}
    yield {"type": "message_stop"}


def _responses(move: Move, request: Request, call_id: str) -> Iterator[Json | str]:
    response = {"id": f"resp_{call_id}", "object": "response", "created_at": 0, "model": request.body["model"]}
    yield {"type": "response.created", "response": {**response, "status": "in_progress", "output": []}}
    response["usage"] = {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}
    if isinstance(move, Refuse):
        details = {"status": "incomplete", "incomplete_details": {"reason": "content_filter"}, "output": []}
        yield {"type": "response.incomplete", "response": {**response, **details}}
        return
    item: Json = {"id": f"item_{call_id}", "status": "completed"}
    where = {"item_id": item["id"], "output_index": 0}
    if isinstance(move, Say):
        item |= {"type": "message", "role": "assistant", "content": []}
        yield {"type": "response.output_item.added", "output_index": 0, "item": item}
        yield {"type": "response.output_text.delta", "content_index": 0, "delta": move.text, **where}
        item = {**item, "content": [{"type": "output_text", "text": move.text, "annotations": []}]}
    else:
        item |= {"type": "function_call", "call_id": call_id, "arguments": "", **_tool(move, request)}
        yield {"type": "response.output_item.added", "output_index": 0, "item": item}
        item = {**item, "arguments": json.dumps(move.arguments)}
        yield {"type": "response.function_call_arguments.delta", "delta": item["arguments"], **where}
    yield {"type": "response.output_item.done", "output_index": 0, "item": item}
    yield {"type": "response.completed", "response": {**response, "status": "completed", "output": [item]}}


def _chat(move: Move, request: Request, call_id: str) -> Iterator[Json | str]:
    def chunk(delta: Json, finish: str | None) -> Json:
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        head = {"id": call_id, "object": "chat.completion.chunk", "created": 0, "model": request.body["model"]}
        return {**head, "choices": [choice]}

    yield chunk({"role": "assistant"}, None)
    if isinstance(move, Say):
        yield chunk({"content": move.text}, None)
    elif isinstance(move, Call):
        function = {"arguments": json.dumps(move.arguments), **_tool(move, request)}
        yield chunk({"tool_calls": [{"index": 0, "id": call_id, "type": "function", "function": function}]}, None)
    yield chunk({}, {Say: "stop", Call: "tool_calls", Refuse: "content_filter"}[type(move)])
    yield "[DONE]"


def _gemini(move: Move, request: Request, call_id: str) -> Iterator[Json | str]:
    candidate: Json = {"index": 0, "finishReason": "SAFETY"}
    if not isinstance(move, Refuse):
        part: Json
        if isinstance(move, Say):
            part = {"text": move.text}
        else:
            part = {"functionCall": {"id": call_id, "args": move.arguments, **_tool(move, request)}}
        candidate |= {"finishReason": "STOP", "content": {"role": "model", "parts": [part]}}
    usage = {"promptTokenCount": 1, "candidatesTokenCount": 1, "totalTokenCount": 2}
    yield {"candidates": [candidate], "usageMetadata": usage}
