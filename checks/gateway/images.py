"""Codex and opencode carry on after a tool's image that the provider rejects, and that stops them without the gateway.

python -m checks.gateway.images target/release/toolspool
"""

import json
import struct
import sys
import tempfile
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path

from checks.gateway.agents import ANSWER, two_turns
from checks.gateway.running import gateway
from checks.support import clients
from checks.support.model import Call, Move, Reject, Request, Say, serve

Servers = dict[str, list[str]]
MakeClient = Callable[[str, Servers], clients.Client]

#: The base64 of every PNG starts so, even if a client encodes the image anew.
PNG_START = "iVBORw0KGgo"

ANTHROPIC_ERROR = {"type": "invalid_request_error", "message": "Could not process image"}
OPENAI_ERROR = {"code": "invalid_value", "message": "The image data you provided does not represent a valid image."}


def opencode_with_images(url: str, servers: Servers, sdk: str) -> clients.Client:
    client = clients.opencode(url, servers, sdk)
    path = client.home / "oc.json"
    config = json.loads(path.read_text())
    for provider in config["provider"].values():
        for model in provider["models"].values():
            model["modalities"] = {"input": ["text", "image"], "output": ["text"]}
    path.write_text(json.dumps(config))
    return client


CLIENTS: dict[str, MakeClient] = {
    "Codex": clients.codex,
    "opencode, Messages": partial(opencode_with_images, sdk="anthropic"),
    "opencode, Responses": partial(opencode_with_images, sdk="openai"),
    "opencode, Chat": partial(opencode_with_images, sdk="openai-compatible"),
}


def sound_png() -> bytes:
    """No client and no guard can tell that the provider will reject this."""

    def chunk(kind: bytes, data: bytes) -> bytes:
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 64, 64, 8, 0, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(bytes(65 * 64))) + chunk(b"IEND", b"")


def has_image(request: Request) -> bool:
    return PNG_START in json.dumps(request.body)


def script(request: Request) -> Move | Reject:
    if has_image(request):
        error = ANTHROPIC_ERROR if request.path.endswith("/messages") else OPENAI_ERROR
        return Reject({"type": "error", "error": error})
    return Say(ANSWER) if request.results else Call("screenshot", {})


def check(make: MakeClient, binary: Path, servers: Servers) -> str:
    with serve(script) as direct:
        assert two_turns(make(direct.url, servers)) == [False, False]
    assert has_image(direct.requests[-1])

    with serve(script) as model, tempfile.TemporaryDirectory() as store, gateway(binary, store, model.url) as url:
        assert two_turns(make(url, servers)) == [True, True]
    assert [has_image(request) for request in model.requests] == [False, True, False, False]
    _, _, retry, resumed = (request.results for request in model.requests)
    assert retry == resumed and "Took a screenshot." in retry[0], (retry, resumed)
    return f"stuck after {len(direct.requests) - 1} rejections alone; carried on after 1 through the gateway"


def main() -> None:
    binary = clients.isolate()
    with tempfile.NamedTemporaryFile() as image:
        Path(image.name).write_bytes(sound_png())
        servers = {"camera": [sys.executable, str(Path(__file__).with_name("image_server.py")), image.name]}
        for name, make in CLIENTS.items():
            print(f"{name}: {check(make, binary, servers)}", flush=True)


if __name__ == "__main__":
    main()
