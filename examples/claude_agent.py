"""A recorded program on the Python Claude Agent SDK: `python claude_agent.py PROMPT...`."""

import asyncio
import sys

from claude_agent_sdk import (
    ClaudeAgentOptions,
    HookContext,
    HookInput,
    HookJSONOutput,
    HookMatcher,
    ResultMessage,
    StreamEvent,
)

from provevi.claude_sdk import ClaudeSDKClient  # In place of the SDK's own. So is `query`.


async def refuse_removals(payload: HookInput, _: str | None, __: HookContext) -> HookJSONOutput:
    """The program's own callbacks decide as they did before."""
    if payload["hook_event_name"] != "PreToolUse" or "rm " not in payload["tool_input"]["command"]:
        return {}
    return {
        "hookSpecificOutput": {
            "hookEventName": "PreToolUse",
            "permissionDecision": "deny",
            "permissionDecisionReason": "This program removes nothing.",
        }
    }


async def main(prompts: list[str]) -> None:
    options = ClaudeAgentOptions(
        allowed_tools=["Bash"],
        include_partial_messages=True,
        include_hook_events=True,
        hooks={"PreToolUse": [HookMatcher(matcher="Bash", hooks=[refuse_removals])]},
    )
    async with ClaudeSDKClient(options) as client:
        for prompt in prompts:
            await client.query(prompt)
            async for message in client.receive_response():
                if isinstance(message, StreamEvent):
                    print(message.event.get("delta", {}).get("text", ""), end="", flush=True)
                elif isinstance(message, ResultMessage):
                    print()


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1:]))
