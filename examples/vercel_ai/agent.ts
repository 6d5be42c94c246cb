// A shop's agent on the Vercel AI SDK. Relive adds `tool` around each tool, and `modelFetch`.

import { createOpenAI } from "@ai-sdk/openai";
import { isStepCount, type ModelMessage, streamText } from "ai";
import { modelFetch, tool } from "relive-client";
import { z } from "zod";

const orders = new Map([["1042", { status: "paid", total: 40 }]]);

function find(orderId: string) {
  const order = orders.get(orderId);
  if (!order) throw new RangeError(`There is no order ${orderId}.`);
  return order;
}

const getOrder = tool("get_order", ({ orderId }: { orderId: string }) => find(orderId), { writes: false });

// It streams its progress, and the model is told the last value.
const refund = tool(
  "refund",
  async function* ({ orderId, amount }: { orderId: string; amount: number }) {
    yield { status: "working" };
    find(orderId).status = "refunded";
    yield { refunded: amount };
  },
  { writes: true },
);

const openai = createOpenAI({ fetch: modelFetch });

export async function answer(prompt: string, history: ModelMessage[]): Promise<string> {
  const result = streamText({
    model: openai("gpt-4.1"),
    instructions: "You help the customers of a shop. Look an order up before you refund it.",
    messages: [...history, { role: "user", content: prompt }],
    tools: {
      get_order: {
        description: "Look an order up.",
        inputSchema: z.object({ orderId: z.string() }),
        execute: getOrder,
      },
      refund: {
        description: "Pay an order's money back.",
        inputSchema: z.object({ orderId: z.string(), amount: z.number() }),
        execute: refund,
      },
    },
    stopWhen: isStepCount(8),
  });
  return result.text;
}
