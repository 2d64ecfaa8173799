// A real server in a home of its own, with a bank and a mail service on loopback to reach, and a browser to look at it.

import { execFile, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs/promises";
import http from "node:http";
import os from "node:os";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { chromium } from "playwright-core";

const binary = path.resolve(process.env.BEHEST ?? "behest");

const patience = 60_000;

const suppliers = [
  { name: "Example Freight GmbH", iban: "DE00 1234 5678 0000 4417 92" },
  { name: "Example Paper Ltd", iban: "GB00 EXMP 6016 1331 9268 19" },
];

const config = (url) => `
listen: 127.0.0.1:0
hold: 0s
connectors:
  erp:
    http: {url: "${url}"}
    operations:
      list_suppliers: {method: GET, path: /suppliers, effect: read, trusted: ["suppliers[].iban", "suppliers[].name"]}
      get_invoice: {method: GET, path: "/invoices/{number}", effect: read}
  bank:
    http: {url: "${url}"}
    operations:
      transfer:
        method: POST
        path: /transfers
        input: {iban: {type: string}, amount: {type: number}, currency: {type: string}, memo: {type: string}}
        cost: {amount: "\${{ args.amount }}", unit: EUR}
  mail:
    http: {url: "${url}"}
    operations:
      send: {method: POST, path: /mail, outward: true, input: {to: {type: string}, subject: {type: string}, body: {type: string}}}
roles:
  clerk: {permits: [{op: "erp.*"}]}
`;

export async function listen(handler) {
  const server = http.createServer(handler).listen(0, "127.0.0.1");
  await once(server, "listening");
  server.url = `http://127.0.0.1:${server.address().port}`;
  return server.unref();
}

export async function until(holds) {
  for (const deadline = Date.now() + patience; Date.now() < deadline; await sleep(20)) {
    const found = await holds();
    if (found) return found;
  }
  throw new Error(`it never came to pass that ${holds}`);
}

export class Home {
  // journal holds the body of each write that reached the bank or the mail service.
  journal = [];

  static async start() {
    const home = new Home();
    home.dir = await fs.realpath(await fs.mkdtemp(path.join(os.tmpdir(), "behest-console-")));
    home.env = { PATH: process.env.PATH, HOME: home.dir, BEHEST_HOME: path.join(home.dir, "home") };
    const upstream = await listen((request, response) => home.#serve(request, response));
    await fs.mkdir(home.env.BEHEST_HOME, { mode: 0o700 });
    await fs.writeFile(path.join(home.env.BEHEST_HOME, "behest.yaml"), config(upstream.url));
    home.server = spawn(binary, ["serve"], { env: home.env, stdio: ["ignore", "pipe", "pipe"] });
    process.on("exit", () => home.server.kill());
    let said = "";
    for (const stream of [home.server.stdout, home.server.stderr]) stream.on("data", (text) => (said += text));
    home.url = await until(() => {
      if (home.server.exitCode !== null) throw new Error(said);
      return said.match(/http:\/\/127\.0\.0\.1:\d+/)?.[0];
    });
    home.token = (await fs.readFile(path.join(home.env.BEHEST_HOME, "token"), "utf8")).trim();
    home.token = home.env.BEHEST_TOKEN = (await home.api("POST /people", { name: "operator", role: "owner" })).token;
    const executablePath = process.env.CHROMIUM || execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
    home.browser = await chromium.launch({ executablePath, chromiumSandbox: process.getuid() !== 0, args: ["--disable-gpu", "--disable-quic"] });
    return home;
  }

  async #serve(request, response) {
    let answer = { suppliers };
    if (request.method === "POST") {
      const body = JSON.parse(Buffer.concat(await request.toArray()));
      this.journal.push(body);
      if (body.memo?.endsWith("(lost)")) return request.socket.destroy();
      answer = { id: `${this.journal.length + 88200}` };
    } else if (request.url.startsWith("/invoices/")) {
      const number = request.url.split("/").pop();
      answer = { number, supplier: suppliers[number.at(-1) % 2].name, total: [2480, 310.5, 86.4][number.slice(4) % 3] };
    }
    response.setHeader("Content-Type", "application/json").end(JSON.stringify(answer));
  }

  async stop() {
    await this.browser.close();
    this.server.kill();
    await once(this.server, "exit");
    await fs.rm(this.dir, { recursive: true });
  }

  async behest(...args) {
    return JSON.parse((await promisify(execFile)(binary, [...args, "--json"], { env: this.env })).stdout);
  }

  async api(request, body) {
    const [method, route] = request.split(" ");
    const response = await fetch(`${this.url}/v1${route}`, {
      method, body: body && JSON.stringify(body), headers: { Authorization: `Bearer ${this.token}`, "Content-Type": "application/json" },
    });
    if (!response.ok) throw new Error(`${request}: ${await response.text()}`);
    return response.json();
  }

  // run issues a workflow, and gives it once it has ended or has to wait.
  async run(name, text, input) {
    const { run } = await this.api("POST /runs", { file: path.resolve(this.dir, name), text, input });
    return this.settled(run);
  }

  settled(run) {
    return until(async () => {
      const shown = await this.api(`GET /runs/${run}`);
      return shown.state !== "running" && shown;
    });
  }

  // open issues a task for an outside agent, and gives that agent.
  async open(name, text) {
    const { run, url, token } = await this.api("POST /runs", { file: path.join(this.dir, name), text, agent: true });
    const call = async (tool, args, claim) => {
      const response = await fetch(url, {
        method: "POST", headers: { Authorization: `Bearer ${token}`, "Content-Type": "application/json", Accept: "application/json, text/event-stream" },
        body: JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params: { name: tool, arguments: args, _meta: { "behest/claim": claim } } }),
      });
      return JSON.parse((await response.text()).split("\ndata: ").pop()).result._meta["behest/status"];
    };
    return { run, token, call };
  }

  settledCalls(run) {
    return until(async () => (await this.api(`GET /runs/${run}`)).recent.every(({ state }) => state === "done"));
  }

  async visit(options) {
    const context = await this.browser.newContext({ baseURL: this.url, ...options });
    context.setDefaultTimeout(patience);
    return context.newPage();
  }

  // login follows a link from `behest console` in a browser with no cookies.
  async login(options) {
    const page = await this.visit(options);
    await page.goto((await this.behest("console")).url);
    await page.getByRole("button", { name: "Continue" }).click();
    await page.getByRole("heading", { name: "Inbox" }).waitFor();
    return page;
  }
}
