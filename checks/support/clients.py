"""Real agent clients, run headless in a network namespace that has only loopback, with a fresh home and a dummy key."""

import json
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

PROCESSOR = "arm64" if platform.machine() == "aarch64" else "x64"
#: pi needs a later Node.js than Debian has.
NODE = f"node-linux-{PROCESSOR}"
#: The npm packages of each client, with their versions.
PACKAGES = {
    "claude": {"@anthropic-ai/claude-code": "2.1.358"},
    "codex": {"@openai/codex": "0.177.4"},
    "opencode": {"opencode-ai": "1.19.5"},
    "pi": {"@earendil-works/pi-coding-agent": "1.11.0", NODE: "22.24.0"},
    "gemini": {"@google/gemini-cli": "0.72.0"},
}
SYSTEM_PATH = "/usr/bin:/bin:/usr/sbin"
PATIENCE_SECONDS = 180


def isolate(names: Sequence[str] = ("claude", "codex", "opencode")) -> Path:
    """Installs the named clients, then runs the calling check again inside the namespace, where this returns.

    A check calls this first. Its one argument is the toolspool binary, whose path is returned. `CLIENTS` names a
    scratch folder to install into, or one to use again.
    """
    binary = Path(sys.argv[1]).resolve()
    if "ISOLATED_CLIENTS" in os.environ:
        return binary
    folder = Path(os.environ.get("CLIENTS") or tempfile.mkdtemp(prefix="clients-")).resolve()
    for name in names:
        _install(PACKAGES[name], folder)
    namespace = ["unshare", "-n", "-p", "-f", "--mount-proc", "--kill-child", *(["-r"] if os.geteuid() else [])]
    inside = ["sh", "-c", 'ip link set lo up && "$@"', "sh", sys.executable, *sys.orig_argv[1:]]
    node = Path(shutil.which("node") or "/usr/bin/node").parent
    path = f"{folder / 'node_modules' / NODE / 'bin'}:{SYSTEM_PATH}:{node}"
    environment = {"PATH": path, "ISOLATED_CLIENTS": str(folder)}
    sys.exit(subprocess.run([*namespace, *inside], env=environment, stdin=subprocess.DEVNULL, check=False).returncode)


@dataclass
class Client:
    """One client in a home of its own, which is also its working directory."""

    home: Path
    program: str
    environment: dict[str, str]
    arguments: list[str]
    #: Put before the prompt to go on with the last conversation.
    resume: list[str] = field(default_factory=list)

    def run(
        self, prompt: str, resume: bool = False, under: list[str] | None = None
    ) -> subprocess.CompletedProcess[str]:
        """`under` is a command that starts the client, such as `toolspool launch --`."""
        return self.command([*(under or []), self.program, *self.arguments, *(self.resume if resume else []), prompt])

    def command(self, words: list[str]) -> subprocess.CompletedProcess[str]:
        """Any command, in the client's surroundings."""
        path = f"{self.home / 'bin'}:{os.environ['PATH']}"
        environment = {"PATH": path, "HOME": str(self.home), **self.environment}
        return subprocess.run(
            words,
            cwd=self.home,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
            check=False,
        )


def claude(url: str, servers: dict[str, list[str]] | None = None) -> Client:
    """`url` is the model's or a gateway's, and `servers` maps names to the commands of MCP servers."""
    home = _home("claude", f"@anthropic-ai/claude-code-linux-{PROCESSOR}/claude")
    switches = ["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_TELEMETRY", "DISABLE_AUTOUPDATER"]
    environment = dict.fromkeys([*switches, "DISABLE_ERROR_REPORTING"], "1")
    environment |= {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": "dummy", "CLAUDE_CODE_TMPDIR": str(home / "tmp")}
    config = {name: {"command": words[0], "args": words[1:]} for name, words in (servers or {}).items()}
    (home / "mcp.json").write_text(json.dumps({"mcpServers": config}))
    allowed = ",".join(["Bash", "Read", "mcp__toolspool", *(f"mcp__{name}" for name in config)])
    arguments = ["--mcp-config", "mcp.json", "--strict-mcp-config", "--allowedTools", allowed]
    arguments += ["--permission-mode", "default", "--output-format", "json", "-p"]
    return Client(home, "claude", environment, arguments, ["--continue"])


def codex(url: str, servers: dict[str, list[str]] | None = None) -> Client:
    """With a model name that it does not know, Codex offers its tools directly."""
    home = _home("codex", "@openai/codex/bin/codex.js")
    lines = ['model="mock"', 'model_provider="mock"', 'approval_policy="never"', 'sandbox_mode="danger-full-access"']
    lines += ["check_for_update_on_startup=false", "[analytics]", "enabled=false", "[feedback]", "enabled=false"]
    lines += ["[model_providers.mock]", 'name="mock"', f'base_url="{url}/v1"', 'env_key="MOCK_KEY"']
    lines += ['wire_api="responses"']
    for name, words in (servers or {}).items():
        lines += [f"[mcp_servers.{name}]", f"command={json.dumps(words[0])}", f"args={json.dumps(words[1:])}"]
    (home / ".codex").mkdir()
    (home / ".codex/config.toml").write_text("\n".join(lines) + "\n")
    environment = {"CODEX_HOME": str(home / ".codex"), "MOCK_KEY": "dummy"}
    return Client(home, "codex", environment, ["exec", "--json", "--skip-git-repo-check"], ["resume", "--last"])


def opencode(url: str, servers: dict[str, list[str]] | None = None, sdk: str = "anthropic") -> Client:
    """`sdk` chooses the API: `anthropic`, `openai` for Responses, or `openai-compatible` for Chat Completions."""
    home = _home("opencode", f"opencode-linux-{PROCESSOR}/bin/opencode")
    name, model = ("anthropic", "claude-sonnet-4-5") if sdk == "anthropic" else ("mock", "mock")
    provider = {
        "npm": f"@ai-sdk/{sdk}",
        "options": {"baseURL": f"{url}/v1", "apiKey": "dummy"},
        "models": {model: {"limit": {"context": 200000, "output": 8000}}},
    }
    config = {"model": f"{name}/{model}", "permission": "allow", "autoupdate": False, "share": "disabled"}
    config |= {"snapshot": False, "enabled_providers": [name], "provider": {name: provider}}
    config["mcp"] = {server: {"type": "local", "command": words} for server, words in (servers or {}).items()}
    (home / "oc.json").write_text(json.dumps(config))
    switches = ["AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD", "SHARE"]
    environment = {f"OPENCODE_DISABLE_{switch}": "1" for switch in switches}
    # With a plugin, opencode waits for an install from npm, which would otherwise be retried for 70 s.
    environment["npm_config_fetch_retries"] = "0"
    environment["OPENCODE_CONFIG"] = str(home / "oc.json")
    return Client(home, "opencode", environment, ["run", "--format", "json"], ["--continue"])


def pi(url: str) -> Client:
    """Its one model is a custom provider's."""
    home = _home("pi", "@earendil-works/pi-coding-agent/dist/bundle/cli.js")
    provider = {"baseUrl": f"{url}/v1", "api": "openai-completions", "apiKey": "dummy", "models": [{"id": "mock"}]}
    (home / ".pi/agent").mkdir(parents=True)
    (home / ".pi/agent/models.json").write_text(json.dumps({"providers": {"mock": provider}}))
    return Client(home, "pi", {"PI_OFFLINE": "1"}, ["--model", "mock/mock", "--print"], ["--continue"])


def gemini(url: str) -> Client:
    """A model is named, because Gemini CLI would otherwise ask another one which to use."""
    home = _home("gemini", "@google/gemini-cli/bundle/gemini.js")
    settings = {
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        "privacy": {"usageStatisticsEnabled": False},
        "security": {"auth": {"selectedType": "gemini-api-key"}, "folderTrust": {"enabled": False}},
    }
    (home / ".gemini").mkdir()
    (home / ".gemini/settings.json").write_text(json.dumps(settings))
    environment = {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": "dummy", "GEMINI_CLI_NO_RELAUNCH": "true"}
    return Client(home, "gemini", environment, ["--model", "gemini-2.5-pro", "--prompt"])


def copy_program(source: Path, destination: Path) -> None:
    """Another process makes the copy. A file that was open for writing when a thread forked could not be run."""
    subprocess.run(["cp", source, destination], check=True)


def _home(name: str, program: str) -> Path:
    """The variable is set only inside the namespace, so no client can be run outside it."""
    installed = Path(os.environ["ISOLATED_CLIENTS"]) / "node_modules" / program
    home = Path(tempfile.mkdtemp(prefix=f"{name}-"))
    (home / "tmp").mkdir()
    (home / "bin").mkdir()
    (home / "bin" / name).symlink_to(installed)
    return home


def _install(packages: dict[str, str], folder: Path) -> None:
    for package, version in packages.items():
        if not (folder / "node_modules" / package).is_dir():
            options = ["--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error", "--save-exact"]
            subprocess.run(["npm", "install", *options, "--prefix", folder, f"{package}@{version}"], check=True)
