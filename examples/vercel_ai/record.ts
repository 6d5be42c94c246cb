// Holds one real conversation, and writes it to refund.recording.json. It needs OPENAI_API_KEY.

import type { ModelMessage } from "ai";
import { record } from "relive-client";

import { answer } from "./agent.js";

await record("refund", { file: "refund.recording.json" }, async (session) => {
  const history: ModelMessage[] = [];
  for (const prompt of ["What did I pay for order 1042?", "Please refund order 1042."]) {
    const reply = await session.turn(prompt, () => answer(prompt, history));
    history.push({ role: "user", content: prompt }, { role: "assistant", content: reply });
    console.log(reply);
  }
});
