export { modelFetch } from "./model.js";
export { record } from "./record.js";
export type { RecordOptions, Session } from "./record.js";
export { now, ReliveError } from "./scope.js";
export type { Message, Turn } from "./scope.js";
export { handler, serve } from "./serve.js";
export type { Agent, ServeOptions } from "./serve.js";
export { tool } from "./tool.js";
export type { ToolOptions } from "./tool.js";
