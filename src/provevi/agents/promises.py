"""What an agent is sure to report, so that the audit can tell when it hasn't."""

from collections.abc import Callable

from msgspec import Struct

from provevi.model.facts import Fact


class Promises(Struct, frozen=True, kw_only=True):
    # Whether a hook has fired for a tool call that ended like this.
    fires_hook: Callable[[Fact], bool] = lambda call: False
    tool_event: str = "PreToolUse"
    prompt_event: str = "UserPromptSubmit"
    end_event: str = "SessionEnd"
    # Each new process reads the telemetry settings, and sends all it has before it exits.
    telemetry: bool = False
    rewrites_files: bool = False  # In the ordinary course of a session.
    side_call_tools: tuple[str, ...] = ()  # They call a model, which no file shows.
