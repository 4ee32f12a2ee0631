"""Record a program that uses the Python Claude Agent SDK.

`query` and `ClaudeSDKClient` take the place of the SDK's own. They are built on `Recorder`.
"""

import atexit
import dataclasses
import logging
from collections.abc import AsyncIterable, AsyncIterator, Callable
from typing import Any, Self, get_args

import anyio
import claude_agent_sdk as sdk
from claude_agent_sdk import ClaudeAgentOptions, HookContext, HookInput, HookJSONOutput, Message
from claude_agent_sdk.types import HookEvent

from provevi.api.streaming import Recording

__all__ = ["ClaudeSDKClient", "Recorder", "query"]

Prompt = str | AsyncIterable[dict[str, Any]]

EVENTS = tuple(get_args(event)[0] for event in get_args(HookEvent))
BEFORE_ACTING = ("UserPromptSubmit", "PreToolUse")  # The agent goes on once these are on disk.
HOOK_SECONDS = 5
CLOSE_SECONDS = 60

_log = logging.getLogger("provevi")


class Recorder:
    """Records until it is closed, on a thread of its own. Its faults are logged, never raised."""

    def __init__(self) -> None:
        self._recording = Recording("claude-code", lambda text: _log.warning("provevi: %s", text))
        self._last: object = None
        atexit.register(self._finish)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.aclose()

    def hooked(self, options: ClaudeAgentOptions | None = None) -> ClaudeAgentOptions:
        """Return a copy of the options with a callback for each event, beside the program's own."""
        options = options or ClaudeAgentOptions()
        hooks = dict(options.hooks or {})
        for event in EVENTS:
            hooks[event] = [sdk.HookMatcher(hooks=[self.callback]), *hooks.get(event, ())]
        return dataclasses.replace(options, hooks=hooks)

    async def callback(
        self, payload: HookInput, tool_use_id: str | None, context: HookContext
    ) -> HookJSONOutput:
        """Record a hook's input, and decide nothing."""
        self._write(payload)
        if payload.get("hook_event_name") in BEFORE_ACTING:
            await _off_the_loop(lambda: self._recording.sync(HOOK_SECONDS))
        return {}

    async def watch(self, messages: AsyncIterator[Message]) -> AsyncIterator[Message]:
        """Yield the same messages, and record each."""
        async for message in messages:
            if message is not self._last:  # One of the client's methods may call the other.
                self._last = message
                self._write(message)
            yield message

    async def aclose(self) -> None:
        """Record what is left, and the session's files. Call it once the agent has exited."""
        with anyio.CancelScope(shield=True):
            await _off_the_loop(self._finish)

    def _write(self, message: object) -> None:
        try:
            self._recording.write_message(message)
        except Exception as error:
            _log.warning("provevi: A message wasn't recorded (%s).", type(error).__name__)

    def _finish(self) -> None:
        self._recording.close(CLOSE_SECONDS)
        atexit.unregister(self._finish)


async def query(
    *,
    prompt: Prompt,
    options: ClaudeAgentOptions | None = None,
    transport: sdk.Transport | None = None,
) -> AsyncIterator[Message]:
    """The SDK's `query`, recorded."""
    async with Recorder() as recorder:
        sent = sdk.query(prompt=prompt, options=recorder.hooked(options), transport=transport)
        async for message in recorder.watch(sent):
            yield message


class ClaudeSDKClient(sdk.ClaudeSDKClient):
    """The SDK's client, recorded from each `connect` to its `disconnect`."""

    _recorder: Recorder | None = None

    async def connect(self, prompt: Prompt | None = None) -> None:
        self._recorder, own = self._recorder or Recorder(), self.options
        self.options = self._recorder.hooked(own)
        try:
            await super().connect(prompt)
        finally:
            self.options = own

    def receive_messages(self) -> AsyncIterator[Message]:
        return self._watch(super().receive_messages())

    def receive_response(self) -> AsyncIterator[Message]:
        return self._watch(super().receive_response())

    async def disconnect(self) -> None:
        recorder, self._recorder = self._recorder, None
        try:
            await super().disconnect()
        finally:
            if recorder:
                await recorder.aclose()

    def _watch(self, messages: AsyncIterator[Message]) -> AsyncIterator[Message]:
        return self._recorder.watch(messages) if self._recorder else messages


async def _off_the_loop(wait: Callable[[], None]) -> None:
    # With a limiter of its own, it takes no turn from the program's threads.
    await anyio.to_thread.run_sync(wait, abandon_on_cancel=True, limiter=anyio.CapacityLimiter(1))
