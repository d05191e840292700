"""An MCP server on stdio whose one tool, `screenshot`, returns the file that its argument names as a PNG."""

import base64
import json
import sys
from pathlib import Path
from typing import Any


def result_of(method: str, params: dict[str, Any]) -> dict[str, Any] | None:
    if method == "initialize":
        server = {"name": "camera", "version": "1"}
        return {"protocolVersion": params["protocolVersion"], "capabilities": {"tools": {}}, "serverInfo": server}
    if method == "tools/list":
        schema = {"type": "object", "properties": {}}
        return {"tools": [{"name": "screenshot", "description": "Takes a screenshot.", "inputSchema": schema}]}
    if method == "tools/call":
        data = base64.b64encode(Path(sys.argv[1]).read_bytes()).decode()
        image = {"type": "image", "mimeType": "image/png", "data": data}
        return {"content": [{"type": "text", "text": "Took a screenshot."}, image]}
    return None


def main() -> None:
    for line in sys.stdin:
        request = json.loads(line)
        if "id" not in request:
            continue
        result = result_of(request["method"], request.get("params", {}))
        outcome = {"result": result} if result else {"error": {"code": -32601, "message": "no such method"}}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **outcome}), flush=True)


if __name__ == "__main__":
    main()
