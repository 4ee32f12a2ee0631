// A recorded program on the TypeScript Codex SDK: `node codex-agent.mjs PROMPT...`.
import { Codex } from "@openai/codex-sdk";
import { startRecorder } from "./recorder.mjs";

const recorder = startRecorder("codex");
const thread = new Codex().startThread();
try {
  for (const prompt of process.argv.slice(2)) {
    const { events } = await thread.runStreamed(prompt);
    for await (const event of events) {
      recorder.write(event);
      if (event.type === "item.completed" && event.item.type === "agent_message") {
        console.log(event.item.text);
      }
    }
  }
} finally {
  await recorder.close();
}
