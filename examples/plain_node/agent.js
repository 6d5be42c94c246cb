// An agent with an MCP client, an OpenAI client, and no Relive code.

import { Client } from "@modelcontextprotocol/client";
import OpenAI from "openai";

export class ShopAgent {
  model = new OpenAI();
  shop = new Client({ name: "shop-agent", version: "1.0.0" });
  messages = [{ role: "system", content: "You help the customers of a shop." }];
  tools = [];

  async connect(transport) {
    await this.shop.connect(transport);
    this.tools = (await this.shop.listTools()).tools.map(({ name, description, inputSchema }) => ({
      type: "function",
      function: { name, description, parameters: inputSchema },
    }));
  }

  async answer(prompt) {
    const { messages, tools } = this;
    messages.push({ role: "user", content: prompt });
    for (;;) {
      const reply = (await this.model.chat.completions.create({ model: "gpt-4.1", messages, tools }))
        .choices[0];
      messages.push(reply.message);
      if (!reply.message.tool_calls?.length) return reply.message.content;
      for (const call of reply.message.tool_calls) {
        const args = JSON.parse(call.function.arguments);
        const result = await this.shop.callTool({ name: call.function.name, arguments: args });
        messages.push({ role: "tool", tool_call_id: call.id, content: result.content[0].text });
      }
    }
  }
}
