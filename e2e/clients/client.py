"""An agent on the official Python client, version 2.

Usage: client.py http URL TOKEN, or client.py stdio PROGRAM ARG...
It prints the revision and the tools, then a result for each call on standard input, all as lines of JSON.
"""

import asyncio
import json
import os
import sys

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client


async def main(door: str, target: str, *rest: str) -> None:
    if door == "http":
        http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {rest[0]}"}, timeout=60)
        client = Client(streamable_http_client(target, http_client=http))
    else:
        client = Client(StdioServerParameters(command=target, args=list(rest), env=dict(os.environ)))
    async with client:
        tools = [tool.name for tool in (await client.list_tools()).tools]
        print(json.dumps({"revision": client.protocol_version, "tools": tools}), flush=True)
        while line := await asyncio.to_thread(sys.stdin.readline):
            result = await client.call_tool(**json.loads(line))
            print(result.model_dump_json(by_alias=True), flush=True)


asyncio.run(main(*sys.argv[1:]))
