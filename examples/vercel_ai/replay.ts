// What Relive runs: relive run replay --agent-command "node --import tsx replay.ts"
// Given a port, it is a server for --agent-url instead.

import { type Agent, serve } from "relive-client";

import { answer } from "./agent.js";

const agent: Agent = (turn) => answer(turn.prompt, turn.history);
const port = process.argv[2];

await (port ? serve(agent, { port: Number(port) }) : serve(agent));
