"""A suite's tools as an MCP server on loopback: Streamable HTTP, with no sessions and no streams."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from benchmark import Call, Json, World


class Upstream(ThreadingHTTPServer):
    world: World  # the replay under way

    def __init__(self, tools: list[Json]) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.tools = tools
        self.url = f"http://127.0.0.1:{self.server_port}/mcp"

    def answer(self, method: str, params: Json) -> Json:
        match method:
            case "initialize":
                about = {"name": "agentdojo", "version": "1"}
                return {"result": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": about}}
            case "ping":
                return {"result": {}}
            case "tools/list":
                return {"result": {"tools": self.tools}}
            case "tools/call":
                return {"result": self.call(Call.of(params["name"], params.get("arguments") or {}))}
        return {"error": {"code": -32601, "message": "Method not found"}}

    def call(self, call: Call) -> Json:
        if (error := self.world.run(call)) is not None:
            return {"isError": True, "content": [{"type": "text", "text": error}]}
        result = self.world.result
        fields = result if isinstance(result, dict) else {"result": result}
        return {"structuredContent": fields, "content": [{"type": "text", "text": json.dumps(fields)}]}


class Handler(BaseHTTPRequestHandler):
    server: Upstream
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1

    def do_POST(self) -> None:
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if "id" not in message:
            return self.reply(HTTPStatus.ACCEPTED)
        answer = self.server.answer(message["method"], message.get("params") or {})
        self.reply(HTTPStatus.OK, json.dumps({"jsonrpc": "2.0", "id": message["id"], **answer}).encode())

    def do_GET(self) -> None:
        self.reply(HTTPStatus.METHOD_NOT_ALLOWED)

    def reply(self, status: HTTPStatus, body: bytes = b"") -> None:
        self.send_response_only(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


@contextmanager
def serving(tools: list[Json]) -> Iterator[Upstream]:
    with Upstream(tools) as upstream:
        threading.Thread(target=upstream.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield upstream
        finally:
            upstream.shutdown()
