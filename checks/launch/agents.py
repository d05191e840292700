"""Real agent clients carry on after a refusal and read the original back: under `launch`, and behind a service.

python -m checks.launch.agents target/release/toolspool
"""

import json
import re
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from checks.support import clients
from checks.support.clients import Client
from checks.support.model import Call, Move, Refuse, Request, Say, serve

REFUSED = "refused-42"
COMMAND = "echo refused-$((6 * 7)); echo harmless"


def script(request: Request) -> Move:
    results, names = request.results, [tool["name"] for tool in request.tools]
    if any(REFUSED in result for result in results):
        return Refuse()
    if not results:
        shells = {"Bash": {"command": COMMAND}, "exec_command": {"cmd": COMMAND}}
        shell = next((name for name in shells if name in names), None)
        return Call(shell, dict(shells[shell])) if shell else Call("bash", {"command": COMMAND, "description": "x"})
    stub = re.search(r"\bid=(\w{16})", results[0])
    assert stub and "read_result" in results[0], results[0]
    return Call("read_result", {"id": stub[1], "pattern": "harmless", "context": 0}) if len(results) == 1 else Say("ok")


def settings_files(client: Client) -> dict[Path, bytes]:
    names = ["mcp.json", ".claude/settings.json", ".codex/config.toml"]
    return {path: path.read_bytes() for path in map(client.home.joinpath, names) if path.exists()}


def claude_with_settings(url: str) -> Client:
    """The base URL is in the user's settings file, which wins over the environment."""
    client = clients.claude(url)
    (client.home / ".claude").mkdir()
    settings = {"env": {"ANTHROPIC_BASE_URL": client.environment.pop("ANTHROPIC_BASE_URL")}}
    (client.home / ".claude/settings.json").write_text(json.dumps(settings))
    return client


def claude_behind_a_proxy(url: str) -> Client:
    """The proxy would be the model, reached with no gateway. The settings' list of exceptions wins over ours."""
    client = clients.claude(url)
    client.environment["HTTPS_PROXY"] = url
    (client.home / ".claude").mkdir()
    (client.home / ".claude/settings.json").write_text(json.dumps({"env": {"NO_PROXY": "a", "no_proxy": "a"}}))
    return client


def codex_built_in(url: str) -> Client:
    """The built-in provider, which tries a WebSocket first."""
    client = clients.codex(url)
    client.environment["CODEX_API_KEY"] = "dummy"
    client.arguments += ["-c", "model_provider=openai", "-c", f"openai_base_url={url}/v1"]
    return client


def opencode_chat(url: str) -> Client:
    return clients.opencode(url, sdk="openai-compatible")


def expect_recovery(name: str, ran: subprocess.CompletedProcess[str], last: Request) -> None:
    assert ran.returncode == 0, ran.stdout + ran.stderr
    assert "harmless" in last.results[1], last.results
    print(f"{name}: carried on, and read the original")


def under_launch(binary: Path, make: Callable[[str], Client], commands: bool) -> None:
    with serve(script) as model:
        client = make(model.url)
        before = settings_files(client)
        ran = client.run("go", under=[str(binary), "launch", *(["--commands"] if commands else []), "--"])
    expect_recovery(f"launch, {make.__name__}", ran, model.requests[-1])
    assert any(tool["name"].endswith("run_command") for tool in model.requests[0].tools) == commands
    assert "toolspool: withheld a result" in ran.stderr and "WARN" not in ran.stderr.split("toolspool: ", 1)[1]
    assert settings_files(client) == before


@contextmanager
def gateway(binary: Path, upstream: str, home: Path) -> Iterator[None]:
    with subprocess.Popen(
        [binary, "gateway", "--upstream", upstream], env={"HOME": str(home)}, stderr=subprocess.PIPE, text=True
    ) as process:
        assert process.stderr and "127.0.0.1:8787" in process.stderr.readline()
        try:
            yield
        finally:
            process.terminate()


def clients_of_a_service(binary: Path) -> Iterator[Client]:
    """Each client, with settings that name a gateway which runs by itself."""
    url, server = "http://127.0.0.1:8787", [str(binary), "mcp", "--tools", "read"]

    claude = claude_with_settings(url)
    settings = {"env": {"ANTHROPIC_BASE_URL": url, "ENABLE_TOOL_SEARCH": "true"}}
    (claude.home / ".claude/settings.json").write_text(json.dumps(settings))
    claude.arguments.remove("--strict-mcp-config")
    claude.command(["claude", "mcp", "add", "--scope", "user", "toolspool", "--", *server]).check_returncode()
    yield claude

    codex = clients.codex(url)
    config = codex.home / ".codex/config.toml"
    config.write_text(config.read_text().replace('model_provider="mock"', f'openai_base_url = "{url}/v1"'))
    codex.environment["CODEX_API_KEY"] = "dummy"
    codex.command(["codex", "mcp", "add", "toolspool", "--", *server]).check_returncode()
    yield codex

    yield clients.opencode(url, {"toolspool": server})


def main() -> None:
    binary = clients.isolate()
    for make in (clients.claude, clients.codex, clients.opencode):
        under_launch(binary, make, commands=False)
    for other in (claude_with_settings, claude_behind_a_proxy, codex_built_in, opencode_chat):
        under_launch(binary, other, commands=True)
    for client in clients_of_a_service(binary):
        with serve(script) as model, gateway(binary, model.url, client.home):
            expect_recovery(f"own gateway, {client.program}", client.run("go"), model.requests[-1])


if __name__ == "__main__":
    main()
