// What Relive runs: relive run replay --agent-command "node replay.js" --model recorded

import { createInterface } from "node:readline";

import { StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

import { ShopAgent } from "./agent.js";

const agent = new ShopAgent();
await agent.connect(new StreamableHTTPClientTransport(new URL(process.env.RELIVE_MCP_URL)));
for await (const line of createInterface({ input: process.stdin })) {
  console.log(JSON.stringify({ output: await agent.answer(JSON.parse(line).prompt) }));
}
await agent.shop.close();
