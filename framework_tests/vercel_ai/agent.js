// The locker desk on the Vercel AI SDK, with no Relive code. It reads messages and writes replies as JSON lines.
import { appendFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { anthropic } from "@ai-sdk/anthropic";
import { openai } from "@ai-sdk/openai";
import { isStepCount, tool, ToolLoopAgent } from "ai";
import { z } from "zod";

const isStreamed = process.argv[2] === "streamed";
const ran = (name) => appendFileSync(process.env.TOOLS_RUN, `${name}\n`);

const agent = new ToolLoopAgent({
  model: isStreamed ? anthropic("claude-sonnet-4-5") : openai("gpt-4o"),
  instructions: "You run a locker desk.",
  stopWhen: isStepCount(5),
  telemetry: { isEnabled: false },
  tools: {
    find_locker: tool({
      description: "Find a locker's deposit.",
      inputSchema: z.object({ locker: z.string() }),
      execute: ({ locker }) => {
        ran("find_locker");
        return { locker, deposit: 5 * locker[1], account: `AC${locker[1]}01` };
      },
    }),
    refund: tool({
      description: "Pay a deposit back.",
      inputSchema: z.object({ account: z.string(), amount: z.number() }),
      execute: ({ account }) => {
        ran("refund");
        return { receipt: `RC${account[2]}55` };
      },
    }),
  },
});

const messages = [];
for await (const line of createInterface({ input: process.stdin })) {
  messages.push({ role: "user", content: JSON.parse(line).prompt });
  const result = await (isStreamed ? agent.stream({ messages }) : agent.generate({ messages }));
  messages.push(...(await result.responseMessages));
  console.log(JSON.stringify({ output: await result.text }));
}
