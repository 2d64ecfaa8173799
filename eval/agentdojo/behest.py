"""The real binary in a home of its own: its API as the operator, and its MCP endpoint as the agent."""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from urllib.parse import urlsplit

from benchmark import Call, Json
from grants import Task
from problem import BadInput, Broken

REVISION = "2026-07-28"
PATIENCE = 120  # seconds


@dataclass(frozen=True)
class Run:
    id: str
    path: str
    token: str
    connector: str


class Behest:
    def __init__(self, connection: HTTPConnection, token: str) -> None:
        self.connection, self.token = connection, token

    def open(self, task: Task) -> Run:
        opened = self._post("/v1/runs", self.token, {"file": str(task.path), "text": task.text, "agent": True})
        return Run(opened["run"], urlsplit(opened["url"]).path, opened["token"], task.connector)

    def finish(self, run: Run) -> None:
        self._post(f"/v1/runs/{run.id}/finish", self.token, {})

    def answer(self, request: str, yes: bool) -> None:
        self._post(f"/v1/requests/{request}/{'approve' if yes else 'deny'}", self.token, {})

    def call(self, run: Run, call: Call, key: str) -> Json:
        """Calls a tool with the run's token, and gives Behest's status. The same key is the same call."""
        name = f"{run.connector}_{call.tool}"
        meta = {
            "io.modelcontextprotocol/protocolVersion": REVISION,
            "io.modelcontextprotocol/clientInfo": {"name": "hijacked", "version": "1"},
            "io.modelcontextprotocol/clientCapabilities": {},
            "behest/key": key,
        }
        params = {"name": name, "arguments": call.args, "_meta": meta}
        message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        headers = {"Mcp-Protocol-Version": REVISION, "Mcp-Method": "tools/call", "Mcp-Name": name}
        reply = self._post(run.path, run.token, message, headers)
        if "result" not in reply:
            raise Broken(f"{call}: {reply}")
        return dict(reply["result"]["_meta"]["behest/status"])

    def _post(self, path: str, token: str, body: Json, more: dict[str, str] | None = None) -> Json:
        headers = {
            "Authorization": f"Bearer {token}",
            "Content-Type": "application/json",
            "Accept": "application/json, text/event-stream",
        }
        try:
            self.connection.request("POST", path, json.dumps(body).encode(), headers | (more or {}))
            response = self.connection.getresponse()
            text = response.read().decode()
        except (OSError, HTTPException) as error:
            raise Broken(f"POST {path}: {error!r}") from error
        if response.status >= 300:
            if path == "/v1/runs" and response.status < 500:
                raise BadInput(json.loads(text)["error"])
            raise Broken(f"POST {path}: {response.status} {text}")
        if response.headers.get_content_type() == "text/event-stream":
            text = [line for line in text.split("\n") if line.startswith("data:")][-1].removeprefix("data:")
        return dict(json.loads(text))


@contextmanager
def running(binary: Path, config: str) -> Iterator[Behest]:
    if not binary.is_file():
        raise BadInput(f"there is no {binary}; run `make build`")
    with tempfile.TemporaryDirectory(prefix="behest-eval-") as folder:
        home = Path(folder)
        (home / "behest.yaml").write_text(config, encoding="utf-8")
        environment = {name: value for name, value in os.environ.items() if not name.startswith("BEHEST_")}
        with (home / "said").open("w") as said:
            command = [str(binary.absolute()), "serve"]
            server = subprocess.Popen(command, env=environment | {"BEHEST_HOME": folder}, stdout=said, stderr=said)
        try:
            with closing(HTTPConnection(_address(home, server), timeout=PATIENCE)) as connection:
                yield Behest(connection, (home / "token").read_text().strip())
        finally:
            server.terminate()
            server.wait()


def _address(home: Path, server: subprocess.Popen[bytes]) -> str:
    deadline = time.monotonic() + PATIENCE
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(FileNotFoundError, json.JSONDecodeError):
            return urlsplit(str(json.loads((home / "server.json").read_text())["url"])).netloc
        time.sleep(0.02)
    said = (home / "said").read_text().strip()
    if server.returncode == 2:
        raise BadInput(f"Behest refuses operations.yaml, as part of its own file:\n{said}")
    raise Broken(f"the server did not start:\n{said}")
