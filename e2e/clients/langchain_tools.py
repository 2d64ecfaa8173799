"""Behest's tools through LangChain's MCP adapter.

Usage: langchain_tools.py URL TOKEN CALL
It makes the call, {"name", "arguments"}, as an agent would, and prints what the model would read as a line of JSON.
"""

import asyncio
import json
import sys

from langchain_mcp_adapters.client import MultiServerMCPClient


async def main(url: str, token: str, call: str) -> None:
    client = MultiServerMCPClient(
        {"behest": {"transport": "streamable_http", "url": url, "headers": {"Authorization": f"Bearer {token}"}}}
    )
    tools = {tool.name: tool for tool in await client.get_tools()}
    wanted = json.loads(call)
    message = await tools[wanted["name"]].ainvoke({"type": "tool_call", "id": "1", "args": wanted["arguments"]})
    print(json.dumps({"text": message.text}))


asyncio.run(main(*sys.argv[1:]))
