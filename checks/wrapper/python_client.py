"""The official Python client, which validates schemas, with real servers behind the wrapper.

Run from the folder that holds the npm packages. With `stdio` or `http` as its argument, this is a server of the
Python SDK instead, since the MCP project's own do not speak revision 2026-07-28.
"""

import asyncio
import json
import os
import socket
import subprocess
import sys
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import uvicorn
from mcp import Client, StdioServerParameters
from mcp.server.mcpserver import MCPServer
from mcp.types import CallToolResult, ImageContent, TextContent

BUDGET = 4096
LARGE = "".join(f'line {line} "é" of a long text\n' for line in range(2000))
EVERYTHING = "node_modules/@modelcontextprotocol/server-everything/dist/index.js"


def text(result: CallToolResult) -> str:
    [block] = result.content
    assert isinstance(block, TextContent)
    assert len(block.text.encode()) <= BUDGET
    return block.text


def receipt(result: CallToolResult) -> dict[str, Any]:
    assert result.meta, result
    return dict(result.meta["toolspool/receipt"])


async def original(client: Client, result_id: str) -> str:
    pages = []
    offset: int | None = 0
    while offset is not None:
        page = await client.call_tool("read_result", {"id": result_id, "offset": offset})
        pages.append(text(page).split("\n", 1)[1])
        offset = receipt(page).get("next_offset")
    return "".join(pages)


async def filesystem(client: Client) -> None:
    small = await client.call_tool("read_text_file", {"path": write("small.txt", "small")})
    assert small.structured_content == {"content": "small"}
    large = await client.call_tool("read_text_file", {"path": write("large.txt", LARGE)})
    assert "line 0" in text(large)
    assert large.structured_content is None
    assert await original(client, receipt(large)["id"]) == LARGE
    assert json.loads(await original(client, receipt(large)["structured_id"])) == {"content": LARGE}
    assert (await client.call_tool("read_text_file", {"path": "absent"})).is_error


async def everything(client: Client) -> None:
    echoes = await asyncio.gather(*(client.call_tool("echo", {"message": f"{n}{LARGE}"}) for n in range(4)))
    for number, echo in enumerate(echoes):
        assert await original(client, receipt(echo)["id"]) == f"Echo: {number}{LARGE}"
    assert any(isinstance(block, ImageContent) for block in (await client.call_tool("get-tiny-image", {})).content)
    assert (await client.call_tool("get-structured-content", {"location": "Chicago"})).structured_content
    assert (await client.list_prompts()).prompts
    assert (await client.list_resources()).resources


async def stateless(client: Client) -> None:
    assert client.protocol_version == "2026-07-28"
    assert (await client.call_tool("lines", {"count": 1})).structured_content == {"result": LARGE.splitlines()[:1]}
    large = await client.call_tool("lines", {"count": 2000})
    assert await original(client, receipt(large)["id"]) == LARGE.rstrip()
    assert json.loads(await original(client, receipt(large)["structured_id"])) == {"result": LARGE.splitlines()}


def write(name: str, content: str) -> str:
    Path(name).write_text(content)
    return str(Path(name).resolve())


async def check(name: str, arguments: list[str], use: Callable[[Client], Awaitable[None]]) -> None:
    wrap = ["wrap", "--budget", str(BUDGET), *arguments]
    async with Client(
        StdioServerParameters(command=os.environ["TOOLSPOOL"], args=wrap, env=dict(os.environ))
    ) as client:
        assert (await client.list_tools()).tools[-1].name == "read_result"
        await use(client)
        print(f"ok  Python client, {name}, {client.protocol_version}", flush=True)


@contextmanager
def serving(*command: str) -> Iterator[str]:
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield next(line.split()[1] for line in server.stdout or [] if line.startswith("url "))
        finally:
            server.kill()


def serve(transport: str) -> None:
    server = MCPServer("lines", log_level="ERROR")

    @server.tool()
    def lines(count: int) -> list[str]:
        return LARGE.splitlines()[:count]

    if transport == "stdio":
        server.run()
    else:
        listener = socket.create_server(("127.0.0.1", 0))
        print(f"url http://127.0.0.1:{listener.getsockname()[1]}/mcp", flush=True)
        uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="error")).run([listener])


def main() -> None:
    asyncio.run(check("filesystem", ["--", "npx", "--no-install", "mcp-server-filesystem", "."], filesystem))
    asyncio.run(check("everything", ["--", "node", EVERYTHING], everything))
    with serving("node", "--import", "./loopback.ts", EVERYTHING, "streamableHttp") as url:
        asyncio.run(check("everything over HTTP", ["--url", url], everything))
    asyncio.run(check("Python server", ["--", sys.executable, __file__, "stdio"], stateless))
    with serving(sys.executable, __file__, "http") as url:
        asyncio.run(check("Python server over HTTP", ["--url", url], stateless))


if __name__ == "__main__":
    if sys.argv[1:]:
        serve(sys.argv[1])
    else:
        main()
