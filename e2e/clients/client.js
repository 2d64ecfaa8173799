// The agent of client.py, on version 2 of the official TypeScript client.
import { createInterface } from "node:readline";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const [door, target, ...rest] = process.argv.slice(2);
const client = new Client({ name: "agent", version: "1" }, { versionNegotiation: { mode: "auto" } });
await client.connect(
  door === "http"
    ? new StreamableHTTPClientTransport(new URL(target), { requestInit: { headers: { Authorization: `Bearer ${rest[0]}` } } })
    : new StdioClientTransport({ command: target, args: rest, env: process.env }),
);
const { tools } = await client.listTools();
console.log(JSON.stringify({ revision: client.getNegotiatedProtocolVersion(), tools: tools.map((tool) => tool.name) }));
for await (const line of createInterface({ input: process.stdin })) {
  console.log(JSON.stringify(await client.callTool(JSON.parse(line))));
}
await client.close();
