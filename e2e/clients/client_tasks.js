// An agent on the official tasks extension. Usage: client_tasks.js URL TOKEN CALL.
// It prints the kind of execution that the call became and, once that has settled, the result.
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { createTaskSessionFromClient, resultFromTaskOutcome } from "@modelcontextprotocol/ext-tasks/client";

const [url, token, call] = process.argv.slice(2);
const headers = { Authorization: `Bearer ${token}` };
const clientInfo = { name: "agent", version: "1" };
const protocolVersion = "2026-07-28";
const client = new Client(clientInfo, { versionNegotiation: { mode: { pin: protocolVersion } } });
await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers } }));

// The extension leaves it to its host to send a request of this revision.
async function rawDispatch(request, options) {
  const response = await fetch(url, {
    method: "POST",
    headers: {
      "Content-Type": "application/json",
      Accept: "application/json, text/event-stream",
      "Mcp-Protocol-Version": protocolVersion,
      "Mcp-Method": request.method,
      "Mcp-Name": request.params.name ?? request.params.taskId,
      ...headers,
      ...options?.context?.headers,
    },
    body: JSON.stringify({ jsonrpc: "2.0", id: crypto.randomUUID(), ...request }),
  });
  const { result, error } = JSON.parse((await response.text()).match(/\{.*\}/)[0]);
  return error ? { kind: "error", error } : { kind: "result", result };
}

const session = createTaskSessionFromClient(client, {
  endpointId: "behest",
  rawDispatch,
  v2RequestFraming: { protocolVersion, clientInfo, clientCapabilities: {} },
});
const { name, arguments: args } = JSON.parse(call);
const execution = await session.callTool(name, args);
console.log(JSON.stringify({ kind: execution.kind }));
console.log(JSON.stringify(resultFromTaskOutcome((await execution.settle()).outcome)));
await session.close();
await client.close();
