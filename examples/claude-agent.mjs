// A recorded program on the TypeScript Claude Agent SDK: `node claude-agent.mjs PROMPT`.
import { query } from "@anthropic-ai/claude-agent-sdk";
import { startRecorder } from "./recorder.mjs";

const recorder = startRecorder("claude-code");

// A callback that records its input, and decides nothing.
const forward = async (input) => {
  recorder.write(input);
  return {};
};
const events = ["UserPromptSubmit", "PreToolUse", "PostToolUse", "PostToolUseFailure", "Stop"];

const options = {
  allowedTools: ["Bash"],
  includePartialMessages: true,
  includeHookEvents: true,
  hooks: Object.fromEntries(events.map((event) => [event, [{ hooks: [forward] }]])),
};
try {
  for await (const message of query({ prompt: process.argv[2], options })) {
    recorder.write(message);
    if (message.type === "result") console.log(message.result);
  }
} finally {
  await recorder.close();
}
