"""The command line and the MCP server work inside the real sandbox of Codex, and reach nothing outside it.

python -m checks.commands.sandbox target/release/toolspool
"""

import json
import shutil
import subprocess
import tempfile
from pathlib import Path

from checks.support import clients


def message(number: int, method: str, params: dict[str, object]) -> str:
    return json.dumps({"jsonrpc": "2.0", "id": number, "method": method, "params": params})


def call(number: int, tool: str, **arguments: object) -> str:
    return message(number, "tools/call", {"name": tool, "arguments": arguments})


def server_session() -> str:
    """A script that starts a server, and has it run, feed and stop a command."""
    client = {"name": "check", "version": "0"}
    greeting = message(1, "initialize", {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client})
    return f"""coproc toolspool mcp
        ask() {{ printf '%s\\n' "${{1/ID/$id}}" >&${{COPROC[1]}}; read -r reply <&${{COPROC[0]}}; echo "$reply"; }}
        ask '{greeting}'
        ask '{call(2, "run_command", argv=["bash", "--norc"], pty=True)}'
        [[ $reply =~ id=([a-z2-7]+) ]] && id=${{BASH_REMATCH[1]}}
        ask '{call(3, "send_input", id="ID", text="echo $((6 * 7))x" + chr(10), until="42x")}'
        ask '{call(4, "stop_command", id="ID")}'"""


def main() -> None:
    binary = clients.isolate(["codex"])
    codex = clients.codex("http://127.0.0.1:9")
    (codex.home / "bin/toolspool").symlink_to(binary)
    # The sandbox can write its directory and /tmp, and not this.
    outside = Path(tempfile.mkdtemp(dir="/var/tmp"))

    def inside(profile: str, store: Path, script: str) -> str:
        words = ["env", f"TOOLSPOOL_STORE={store}", "bash", "-c", script]
        ran = codex.command(["codex", "sandbox", "-P", profile, "--", *words])
        assert ran.returncode == 0, ran.stdout + ran.stderr
        return ran.stdout

    writable = codex.home / "store"
    for profile, store in [(":workspace", writable), (":workspace", outside / "new"), (":read-only", outside / "new")]:
        assert inside(profile, store, "toolspool run -- echo hi") == "hi\n"
        assert "\n90000\n" in inside(profile, store, "toolspool run seq 90000")
        assert "status=timed_out" in inside(profile, store, "toolspool run --timeout 0.1s sleep 60; true")

        start = "receipt=$(toolspool run --until up -c 'echo up; sleep 60')"
        assert "status=stopped" in inside(profile, store, start + '; toolspool stop "${receipt:3:16}"')

        session = inside(profile, store, server_session())
        assert "at_prompt=true" in session and "42x" in session and "status=stopped" in session, session
        print(f"{profile}, {'with' if store == writable else 'without'} a store: run, stop and the server work")

    waited = inside(
        ":workspace", writable, "toolspool run --wait 0 -c 'sleep 1; echo late'; toolspool poll last --wait 9s"
    )
    assert "status=exited" in waited and waited.endswith("late\n"), waited

    unconfined = ["env", "-C", str(codex.home), str(binary), "--store", str(writable)]
    subprocess.run([*unconfined, "run", "--wait", "0", "bash"], capture_output=True, check=False)
    attempts = "echo true | toolspool send last 2>&1; toolspool stop last 2>&1; toolspool poll last; true"
    refused = inside(":workspace", writable, attempts)
    assert refused.count("cannot be reached") == 2 and "status=running" in refused, refused
    subprocess.run([*unconfined, "stop", "last"], capture_output=True, check=True)
    print("a command that runs outside can be polled from inside, and neither sent to nor stopped")
    shutil.rmtree(outside)


if __name__ == "__main__":
    main()
