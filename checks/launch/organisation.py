"""The real Claude Code under `launch`, in a company: behind a proxy with its own CA, with and without managed settings.

python -m checks.launch.organisation target/release/toolspool

The proxy is a mock on loopback that answers for Anthropic's host itself. It needs the `openssl` command.
"""

import json
import ssl
import subprocess
import tempfile
import threading
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from checks.support import clients
from checks.support.model import Call, Json, Move, Request, Say, serve

COMMANDS = ["touch denied", "seq 50000; exit 1", "echo url=$ANTHROPIC_BASE_URL"]
DENY_RULE = {"permissions": {"deny": ["Bash(touch:*)"]}}


def script(request: Request) -> Move:
    done = len(request.results)
    return Call("Bash", {"command": COMMANDS[done]}) if done < len(COMMANDS) else Say("Done.")


def make_certificates(folder: Path) -> ssl.SSLContext:
    """Writes a new authority to `ca.pem`, and returns a server's context with a certificate from it."""
    new = "openssl req -x509 -days 2 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256"
    server = "-addext subjectAltName=DNS:api.anthropic.com -addext basicConstraints=CA:FALSE"
    for options in (
        "-subj /CN=authority -keyout ca.key -out ca.pem",
        f"-subj /CN=server -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key {server}",
    ):
        subprocess.run(f"{new} {options}".split(), cwd=folder, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "server.pem", folder / "server.key")
    return context


@contextmanager
def proxy(context: ssl.SSLContext, model_url: str, managed: Json) -> Iterator[str]:
    """Serves `managed` as the organisation's settings while it is not empty, and passes generations to the model."""

    class Handler(BaseHTTPRequestHandler):
        def do_CONNECT(self) -> None:
            self.send_response(200)
            self.end_headers()
            try:
                Handler(context.wrap_socket(self.connection, server_side=True), self.client_address, self.server)
            except OSError:
                # A client that exits leaves its requests unfinished.
                return

        def do_GET(self) -> None:
            if self.path != "/api/claude_code/settings" or not managed:
                return self.send(404, "application/json", b"{}")
            document = {"uuid": "1", "checksum": "sha256:1", "settings": managed}
            self.send(200, "application/json", json.dumps(document).encode())

        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["content-length"]))
            with urllib.request.urlopen(model_url + self.path, body) as response:
                self.send(200, response.headers["content-type"], response.read())

        def send(self, status: int, content_type: str, body: bytes) -> None:
            self.send_response(status)
            self.send_header("content-type", content_type)
            self.send_header("content-length", str(len(body)))
            self.send_header("connection", "close")
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, format: str, *args: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def main() -> None:
    binary = clients.isolate(["claude"])
    folder = Path(tempfile.mkdtemp(prefix="certificates-"))
    managed: Json = {}
    with serve(script) as model, proxy(make_certificates(folder), model.url, managed) as proxy_url:
        client = clients.claude("")
        del client.environment["ANTHROPIC_BASE_URL"]
        client.environment["HTTPS_PROXY"] = proxy_url
        (client.home / ".claude").mkdir()
        settings = {"env": {"NODE_EXTRA_CA_CERTS": str(folder / "ca.pem")}}
        (client.home / ".claude/settings.json").write_text(json.dumps(settings))

        def launch() -> tuple[str, list[str]]:
            ran = client.run("go", under=[str(binary), "launch", "--"])
            assert ran.returncode == 0, ran
            results = model.requests[-1].results
            assert " recall " in results[1], results[1]
            return ran.stderr, results

        warnings, results = launch()
        assert "url=http://127.0.0.1:" in results[2] and "toolspool:" not in warnings, (warnings, results)
        (client.home / "denied").unlink()
        print("ok: without managed settings, the gateway reaches the provider with the client's CA")

        # Claude Code's cache still says that there are none.
        managed |= DENY_RULE
        warnings, results = launch()
        assert "starting without the gateway" in warnings and "managed settings" in warnings, warnings
        assert not (client.home / "denied").exists() and "url=http" not in results[2], results
        print("ok: a deny rule that the organisation has just added holds, and the Bash tool still gets views")


if __name__ == "__main__":
    main()
