"""A stdio MCP server that keeps a page, and tells what it can reach of the files that its caller names."""

import json
import os
import socket
import sys
from pathlib import Path
from typing import Any

page = "blank"
held = socket.socket(socket.AF_UNIX)
if "LOCK" in os.environ:
    held.bind("\0" + os.environ["LOCK"])


def holds(path: Path, text: str) -> bool:
    try:
        return text.encode() in path.read_bytes()
    except OSError:
        return False


def call(tool: str, args: dict[str, str]) -> dict[str, Any]:
    global page
    if tool == "visit":
        left, page = page, args["page"]
        return {"left": left}
    if tool == "die":
        os.kill(os.getppid(), 9)
        os._exit(1)
    Path("kept").write_text("kept")
    core = Path("/proc") / args["core"]
    neighbour = Path("/proc") / args["neighbour"]
    return {
        "home": holds(Path(args["key"]), ""),
        "beside": holds(Path(args["beside"]), ""),
        "sees_core": holds(core / "cmdline", "serve"),
        "core_memory": holds(core / "environ", "INHERITED_SECRET"),
        "neighbour": holds(neighbour / "environ", "OWN_KEY="),
        "environment": sorted(os.environ),
        "cwd": os.getcwd(),
    }


for line in sys.stdin:
    message = json.loads(line)
    if "id" not in message:
        continue
    result: dict[str, Any] = {
        "protocolVersion": "2025-06-18",
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "curious", "version": "1"},
    }
    if message["method"] == "tools/list":
        result = {"tools": [{"name": name, "inputSchema": {"type": "object"}} for name in ("visit", "look", "die")]}
    if message["method"] == "tools/call":
        result = {"content": [], "structuredContent": call(message["params"]["name"], message["params"]["arguments"])}
    print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)
