// Holds one real conversation, and prints its chat log. Its arguments start the MCP server:
//
//     node chat.js python ../mcp/shop_server.py > refund.jsonl
//     relive pin refund.jsonl --to replay

import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

import { ShopAgent } from "./agent.js";

const [command, ...args] = process.argv.slice(2);
const agent = new ShopAgent();
await agent.connect(new StdioClientTransport({ command, args }));
await agent.answer("What did I pay for order 1042?");
await agent.answer("Please refund order 1042.");
await agent.shop.close();
console.log(JSON.stringify({ id: "refund", messages: agent.messages, tools: agent.tools }));
