"""The agent of client.py, on version 1 of the official Python client."""

import asyncio
import json
import os
import sys
from contextlib import AsyncExitStack

import httpx
from mcp import ClientSession, StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client


async def main(door: str, target: str, *rest: str) -> None:
    async with AsyncExitStack() as stack:
        if door == "http":
            http = httpx.AsyncClient(headers={"Authorization": f"Bearer {rest[0]}"}, timeout=60)
            read, write, _ = await stack.enter_async_context(streamable_http_client(target, http_client=http))
        else:
            server = StdioServerParameters(command=target, args=list(rest), env=dict(os.environ))
            read, write = await stack.enter_async_context(stdio_client(server))
        client = await stack.enter_async_context(ClientSession(read, write))
        revision = (await client.initialize()).protocolVersion
        tools = [tool.name for tool in (await client.list_tools()).tools]
        print(json.dumps({"revision": revision, "tools": tools}), flush=True)
        while line := await asyncio.to_thread(sys.stdin.readline):
            result = await client.call_tool(**json.loads(line))
            print(result.model_dump_json(by_alias=True), flush=True)


asyncio.run(main(*sys.argv[1:]))
