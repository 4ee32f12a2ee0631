// Hands the messages of either TypeScript SDK to `provevi record`. It never fails the program.
import { spawn } from "node:child_process";

/** @param {"claude-code" | "codex"} agent @param {string} folder Where the agent works. */
export function startRecorder(agent, folder = ".") {
  const child = spawn("provevi", ["record", agent, "--folder", folder], {
    stdio: ["pipe", "ignore", "inherit"],
  });
  const ended = new Promise((resolve) => child.on("close", resolve));
  child.on("error", (error) => console.error(`Not recording: ${error.message}`));
  child.stdin.on("error", () => {});
  return {
    /** @param {unknown} message */
    write(message) {
      child.stdin.write(`${JSON.stringify(message)}\n`);
    },
    /** Resolves once the stream and the session's files are in the store. */
    async close() {
      child.stdin.end();
      await ended;
    },
  };
}
