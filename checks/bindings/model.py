"""A model for the adapters' tests, in front of the strict mock provider. Usage: `python -m checks.bindings.model MOCK`.

It prints its URL, and runs until its input is closed. Every request goes to the mock first, and a refusal or an error
from there is passed on. Otherwise the model follows the user's messages, which list the tools to call in order.
It calls `read_result` with the id in the last result. At the end it says, as JSON, what it was sent.
"""

import json
import re
import subprocess
import sys
import threading
import urllib.error
import urllib.request
import uuid
from collections.abc import Iterable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from checks.support.model import Call, Json, Move, Request, Say, events_of, frame

PLAN = re.compile(r"Call ([a-z_ ]*)\.")

# What the mock says when it has no objection.
CLEAN_ANSWER = b"done."

# The model's window. A token is four bytes of the body.
MAX_TOKENS = 100_000


def next_move(request: Request) -> Move:
    body = json.dumps(request.body)
    tools = " ".join(PLAN.findall(body)).split()
    results = request.results
    if len(results) >= len(tools):
        return Say(json.dumps({"results": results, "images": body.count("image/png")}))

    tool = tools[len(results)]
    if tool != "read_result":
        return Call(tool, {})
    ids = re.findall(r"id=(\w+)", results[-1])
    return Call(tool, {"id": ids[0], "lines": "2000"})


def whole(events: Iterable[Json | str]) -> Json:
    """The response that is not streamed, put together from the events of the streamed one."""
    first, *others = (event for event in events if isinstance(event, dict))
    if "response" in first:
        return dict(others[-1]["response"])

    if "message" in first:
        block, delta = others[0]["content_block"], others[1]["delta"]
        content = {"text": delta["text"]} if "text" in delta else {"input": json.loads(delta["partial_json"])}
        return {**first["message"], **others[3]["delta"], "content": [{**block, **content}]}

    message = {"role": "assistant", **others[0]["choices"][0]["delta"]}
    choice = {"index": 0, "message": message, "finish_reason": others[-1]["choices"][0]["finish_reason"]}
    return {**first, "object": "chat.completion", "choices": [choice]}


class Handler(BaseHTTPRequestHandler):
    mock_url = ""

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["content-length"]))
        tokens = len(body) // 4
        if tokens > MAX_TOKENS:
            message = f"prompt is too long: {tokens} tokens > {MAX_TOKENS} maximum"
            error = {"type": "error", "error": {"type": "invalid_request_error", "message": message}}
            return self.send(400, "application/json", json.dumps(error).encode())
        if "/count_tokens" in self.path:
            return self.send(200, "application/json", json.dumps({"input_tokens": tokens}).encode())

        status, content_type, answer = self.ask_mock(body)
        if status != 200 or CLEAN_ANSWER not in answer:
            return self.send(status, content_type, answer)

        request = Request(self.path.split("?")[0], {}, json.loads(body))
        events = events_of(next_move(request), request, f"call_{uuid.uuid4().hex}")
        if request.body.get("stream"):
            self.send(200, "text/event-stream", "".join(map(frame, events)).encode())
        else:
            self.send(200, "application/json", json.dumps(whole(events)).encode())

    def ask_mock(self, body: bytes) -> tuple[int, str, bytes]:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            response = direct.open(self.mock_url + self.path, body)
        except urllib.error.HTTPError as error:
            response = error
        with response:
            return response.status, response.headers["content-type"], response.read()

    def send(self, status: int, content_type: str, body: bytes) -> None:
        self.send_response(status)
        self.send_header("content-type", content_type)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        pass


def main() -> None:
    with (
        subprocess.Popen([sys.argv[1]], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as mock,
        ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server,
    ):
        assert mock.stdout
        Handler.mock_url = mock.stdout.readline().strip()
        threading.Thread(target=server.serve_forever, daemon=True).start()
        print(f"http://127.0.0.1:{server.server_port}", flush=True)
        sys.stdin.read()


if __name__ == "__main__":
    main()
