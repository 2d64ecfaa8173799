"""An agent on the OpenAI Agents SDK, whose tools and model both come through Behest.

Usage: openai_agents.py URL TOKEN PROMPT
It prints the model's last answer as a line of JSON.
"""

import asyncio
import json
import sys

from agents import Agent, Runner, set_default_openai_client, set_tracing_disabled
from agents.mcp import MCPServerStreamableHttp
from openai import AsyncOpenAI


async def main(url: str, token: str, prompt: str) -> None:
    set_tracing_disabled(True)
    set_default_openai_client(AsyncOpenAI(base_url=url.removesuffix("/mcp") + "/openai/v1", api_key=token), False)
    # Both time-outs default to 5 s, and a held call waits longer.
    server = MCPServerStreamableHttp(
        {"url": url, "headers": {"Authorization": f"Bearer {token}"}, "timeout": 60},
        client_session_timeout_seconds=60,
    )
    async with server:
        result = await Runner.run(Agent(name="agent", model="gpt", mcp_servers=[server]), prompt)
    print(json.dumps({"text": result.final_output}))


asyncio.run(main(*sys.argv[1:]))
