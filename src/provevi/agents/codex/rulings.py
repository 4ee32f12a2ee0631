"""Who or what decided about a tool call.

Telemetry says `User` of whichever client answered, and `Config` both of a hook's answer and of a
call that needed none. A refusal in the terminal isn't in telemetry at all.
"""

from provevi.agents.rulings import Said, between, cite, detail, first, quote, refusal
from provevi.model.approvals import Decider, Decision, Ruling
from provevi.model.facts import AGENT_DECISION, ASKED_MS, DECIDED_MS, Detail

Cause = tuple[Decider, str]

PROMPTING = ("codex-tui", "codex_vscode", "Codex Desktop")  # Clients that ask a person.
ANY_CLIENT = "codex_cli_rs"  # The name of those that give none, the older terminal among them.
NO = ("denied", "abort", "timed_out")
BLOCKED, HOOK_DENIED = "blocked by PreToolUse hook", "PermissionRequest hook denied"

_HOOK: Cause = "hook", "A PermissionRequest hook answered"
_REVIEWER: Cause = "model", "The reviewing model judged it"
_NEEDLESS = "It needed no approval under the policy, sandbox and rules in force"

# Codex's stock phrases in the result of a call that never ran. None stands for the client.
REFUSALS: dict[str, Cause | None] = {
    BLOCKED: ("hook", "A PreToolUse hook blocked it"),
    HOOK_DENIED: _HOOK,
    "rejected due to unacceptable risk": _REVIEWER,
    "approval policy is": ("mode", "The approval policy forbids asking"),
    "policy forbids commands": ("rule", "A rule forbids the command"),
    "rejected by user": None,
}


def of(said: Said) -> Ruling:
    denied = any(fact.status == "denied" for _, fact in said)
    ruling = _decided(said, denied)
    if not ruling or ruling.decided_by == "unknown":
        ruling = (_refused(said) if denied else _unasked(said)) or ruling or Ruling()
    if (asked_ms := detail(said, ASKED_MS)) is None:
        return ruling
    refused_ms = next((fact.ended_ms for _, fact in said if fact.status == "denied"), None)
    decided_ms = detail(said, DECIDED_MS)
    waited_ms = between(asked_ms, decided_ms)
    if waited_ms is None:
        waited_ms = between(asked_ms, refused_ms)
    return Ruling(ruling.decision, ruling.decided_by, ruling.basis, waited_ms)


def _decided(said: Said, denied: bool) -> Ruling | None:
    if not (told := first(said, AGENT_DECISION)):
        return None
    route, details = told
    word, source = details[AGENT_DECISION], details.get("decision_source")
    decision: Decision = "allowed" if str(word).startswith("approved") else "unknown"
    if word in NO or (denied and decision == "unknown"):
        decision = "denied"
    elif denied:
        return None  # It was let into the sandbox, and then refused when it wanted out.
    cited = cite(route, decision=word, source=source)
    decider: Decider
    decider, why = "unknown", "A hook or the approval policy settled it"
    if source == "AutomatedReviewer":
        decider, why = _REVIEWER
    elif source == "User":
        # A rollout names only the client that began the thread.
        named = first([each for each in said if each[0] != "file"], "originator")
        originator = named[1]["originator"] if named else None
        decider, why = _client(originator)
        if named and named[0] != route:
            cited += f"; {cite(named[0], originator=originator)}"
        else:
            cited = cite(route, decision=word, source=source, originator=originator)
    elif source != "Config":
        why = "The source of the answer is one that provevi doesn't know"
    elif (asked := first(said, ASKED_MS)) and any(fact.status for _, fact in said):
        decider, why = _HOOK
        cited += f"; {asked[0]}: approval was requested"
    elif decision == "allowed" and (unasked := _no_request(said)):
        decider, why, cited = "mode", _NEEDLESS, f"{cited}; {unasked}"
    return Ruling(decision, decider, f"{why} ({cited})")


def _client(originator: Detail | None) -> Cause:
    if originator in PROMPTING:
        return "person", "A person answered the prompt"
    if originator in (None, ANY_CLIENT):
        return "unknown", "A person or a program answered"
    return "program", "The program that ran the agent answered"


def _refused(said: Said) -> Ruling | None:
    originator = detail(said, "originator")
    if refused := refusal(said):
        route, phrase = refused
        cause = REFUSALS[phrase]
        cited = quote(route, phrase, originator=None if cause else originator)
        if route == "stream" and first(said, "hook_status"):
            cited = cite(route, method="hook/completed", status="blocked")
        decider, why = cause or _client(originator)
    elif aborted := first(said, "aborted_turn"):
        decider, why = _client(originator)
        cited = cite(aborted[0], status="declined", then="turn_aborted", originator=originator)
    else:
        return None
    return Ruling("denied", decider, f"{why} ({cited})")


def _unasked(said: Said) -> Ruling | None:
    for route, fact in said:
        if fact.name == "exec" and fact.status in ("ok", "error", "interrupted"):
            why = "A code-mode cell needs no approval, but each call in it may"
            return Ruling("allowed", "mode", f"{why} ({cite(route, tool='exec')})")
    ran = any(fact.status == "ok" for _, fact in said) or first(said, "exit_code")
    if ran and (unasked := _no_request(said)):
        return Ruling("allowed", "mode", f"{_NEEDLESS} ({unasked})")
    return None


def _no_request(said: Said) -> str | None:
    """Return what shows that approval wasn't requested, if anything does."""
    if first(said, ASKED_MS) or first(said, "perhaps_asked"):
        return None
    if (told := first(said, "approval_policy")) and told[1]["approval_policy"] == "never":
        return cite(told[0], approval_policy="never")
    if first(said, "permission_mode"):
        return "hook: PreToolUse, and no PermissionRequest"
    return None
