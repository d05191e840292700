"""The official Python MCP client drives all five tools, after each of the two handshakes.

python -m checks.commands.sdk target/release/toolspool
"""

import asyncio
import sys
import tempfile
from typing import Any

from mcp import Client, StdioServerParameters
from mcp.types import TextContent


async def drive(client: Client) -> None:
    async def call(tool: str, **arguments: object) -> tuple[dict[str, Any], str]:
        result = await client.call_tool(tool, arguments)
        [block] = result.content
        assert isinstance(block, TextContent) and not result.is_error, result
        assert result.structured_content is None and result.meta and len(block.text.encode()) <= 24 * 1024
        return result.meta["toolspool/receipt"], block.text.partition("\n")[2]

    listed = [tool.name for tool in (await client.list_tools()).tools]
    assert listed == ["run_command", "poll_command", "send_input", "stop_command", "read_result"], listed
    receipt, _ = await call("run_command", argv=[sys.executable, "-q"], pty=True, until=">>> ")
    result = receipt["id"]
    receipt, text = await call("send_input", id=result, text="print(*range(99999), 'END', sep='\\n')\n", until="END")
    assert receipt["elided"] and receipt["matched"] and "99998" in text, receipt
    receipt, text = await call("poll_command", id=result, wait_ms=100)
    assert receipt["status"] == "running" and "99998" not in text, text
    receipt, _ = await call("stop_command", id=result)
    assert receipt["status"] == "stopped", receipt
    receipt, text = await call("read_result", id=result, pattern="^50000$", context=0)
    assert receipt["matches"] == 1 and text.endswith(":50000\n"), text


async def main() -> None:
    for mode in ("legacy", "auto"):
        with tempfile.TemporaryDirectory() as store:
            server = StdioServerParameters(command=sys.argv[1], args=["mcp", "--store", store])
            async with Client(server, mode=mode) as client:
                await drive(client)
                print(f"protocol {client.protocol_version}: all five tools")


if __name__ == "__main__":
    asyncio.run(main())
