"""Who or what decided about a tool call.

A label with "user" in it doesn't prove that a person acted: it is also on rules from the user's
settings, on a calling program's answers, and on refusals for want of anybody to ask.
"""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from provevi.agents.rulings import Said, between, cite, detail, first, quote, refusal
from provevi.model.approvals import Decider, Decision, Ruling
from provevi.model.facts import AGENT_DECISION, ASKED_MS, DECIDED_MS, Detail
from provevi.model.records import Route

Cause = tuple[Decider, str]

DECISIONS: dict[Detail | None, Decision] = {"accept": "allowed", "reject": "denied"}
PROMPTING = ("cli", "claude-vscode", "claude-desktop")  # Entry points that ask a person.
UNCHECKED = "Classifier unavailable"

# How a result starts when the call was denied. Hooks and older versions say no more.
DECLINED = "The user doesn't want to proceed"
_REFUSALS = {
    DECLINED: DECLINED,
    "PreToolUse hook error": r"PreToolUse:\S+ hook error: ",
    "Permission to use … has been denied": r"Permission to use .*has been denied",
    "you haven't granted it yet": r"Claude requested permissions .*you haven't granted it yet",
}
_REFUSED = re.compile("|".join(f"({start})" for start in _REFUSALS.values()), re.S)
# The commands that `acceptEdits` allows, and the mark of a summary that was cut.
_MAY_EDIT = re.compile(r"\b(?:mkdir|touch|rm|rmdir|mv|cp|sed)\b|…$")

_HOOK: Cause = "hook", "A hook settled it"
_NOBODY: Cause = "mode", "It needed approval, and there was nobody to ask"
_NO_CHECK: Cause = "mode", "Auto mode couldn't check it"
_BY_PHRASE = {"PreToolUse hook error": _HOOK, "you haven't granted it yet": _NOBODY}


class Labels(NamedTuple):
    """One route's words on a call. The details have the same names."""

    agent_decision: Detail | None
    decision_source: Detail | None
    decision_reason: Detail | None
    rule_source: Detail | None
    denial_kind: Detail | None
    denied_by_person: Detail | None
    entrypoint: Detail | None


def refusal_in(result: str) -> str | None:
    found = _REFUSED.match(result[:2000])
    return list(_REFUSALS)[found.lastindex - 1] if found and found.lastindex else None


def of(said: Said) -> Ruling:
    told = first(said, "denied_by_person") or first(said, AGENT_DECISION)
    ruling = _labelled(said, *told) if told else None
    if not ruling or ruling.decided_by == "unknown":
        ruling = _better(ruling, _unlabelled(said))
    if ruling.decided_by in ("rule", "mode"):
        return ruling
    if ruling.decided_by in ("hook", "unknown") and not first(said, ASKED_MS):
        return ruling  # Telemetry has a time "blocked on user" even if nobody was asked.
    return Ruling(ruling.decision, ruling.decided_by, ruling.basis, _waited_ms(said, ruling))


def _better(labelled: Ruling | None, other: Ruling) -> Ruling:
    if not labelled:
        return other
    agrees = labelled.decision in (other.decision, "unknown")
    return other if agrees and other.decided_by != "unknown" else labelled


def _labelled(said: Said, route: Route, details: Mapping[str, Detail]) -> Ruling:
    labels = Labels(*map(details.get, Labels._fields))
    by_mode_too = (
        labels.decision_reason == "subcommandResults"
        and detail(said, "permission_mode") == "acceptEdits"
        and any(_MAY_EDIT.search(fact.summary or "") for _, fact in said)
    )
    return _rule(route, labels, by_mode_too)


@lru_cache(256)
def _rule(route: Route, labels: Labels, by_mode_too: bool) -> Ruling:
    decision = DECISIONS.get(labels.agent_decision, "unknown")
    if labels.denied_by_person:
        decision, (decider, why) = "denied", _answerer(route, labels.entrypoint or "cli")
    elif by_mode_too and decision == "allowed":
        decider, why = "unknown", "A rule or the mode acceptEdits covers each part of the command"
    else:
        decider, why = _cause(route, labels)
    names = "decision", "source", "reasonType", "ruleSource", "toolDenialKind", "toolDenialByPerson"
    cited = cite(route, **dict(zip((*names, "entrypoint"), labels, strict=True)))
    return Ruling(decision, decider, f"{why} ({cited})")


def _cause(route: Route, labels: Labels) -> Cause:
    _, source, reason, rule_source, denial, _, entrypoint = labels
    if "hook" in (source, reason):
        return _HOOK
    if source == "config" and denial == "user-rejected":
        return _NOBODY
    if reason == "classifier":
        judged = denial in (None, "automode-blocked")
        return ("model", "Auto mode's classifier judged it") if judged else _NO_CHECK
    if reason == "mode":
        return "mode", "The permission mode settled it without asking"
    if reason == "rule" or rule_source:
        return "rule", "A permission rule matched"
    if source == "config" and reason == "subcommandResults":
        if denial:
            return "rule", "A permission rule matched a part of the command"
        return "rule", "Each part of the command is read-only or matches an allow rule"
    if not str(source).startswith("user"):
        return "unknown", "The agent settled it, and doesn't say by which rule or mode"
    if route == "otlp":
        return "unknown", "Telemetry has this label for a person, a program and a saved rule alike"
    return _answerer(route, entrypoint)


def _answerer(route: Route, entrypoint: Detail | None) -> Cause:
    if entrypoint in PROMPTING:
        return "person", "A person answered the prompt"
    if str(entrypoint).startswith("sdk") or route == "stream":
        return "program", "The program that ran the agent answered"
    return "unknown", "A person or a program answered"


def _unlabelled(said: Said) -> Ruling:
    if found := first(said, "auto_mode_denial"):
        unchecked = found[1]["auto_mode_denial"] == "unchecked"
        decider, why = _NO_CHECK if unchecked else ("unknown", "Auto mode or its model refused")
        return Ruling("denied", decider, f"{why} ({cite(found[0], event='PermissionDenied')})")
    if refused := refusal(said):
        route, phrase = refused
        entrypoint = detail(said, "entrypoint")
        decider, why = _BY_PHRASE.get(phrase, ("unknown", "A rule or the mode refused it"))
        if phrase == DECLINED:
            decider, why = _answerer("file", entrypoint)
        cited = quote(route, phrase, entrypoint=entrypoint)
        return Ruling("denied", decider, f"{why} ({cited})")
    if not any(fact.status == "denied" for _, fact in said) and (
        ran := first(said, DECIDED_MS) or first(said, "ran_ms")
    ):
        return Ruling("allowed", basis=f"It ran, but no record says who let it ({ran[0]}: started)")
    return Ruling()


def _waited_ms(said: Said, ruling: Ruling) -> int | None:
    if isinstance(measured := detail(said, "blocked_ms"), int):
        return measured
    decided_ms, asked_ms = detail(said, DECIDED_MS), detail(said, ASKED_MS)
    if (waited := between(asked_ms, decided_ms)) is not None:
        return waited
    for route, fact in said:
        details = fact.details or {}
        if route == "file" and fact.started_ms and ruling.decided_by in ("person", "program"):
            # Calls that need approval run one by one, so its turn came with the last result.
            since_ms = max(fact.started_ms, int(details.get("queued_until_ms", 0)))
            refused_ms = fact.ended_ms if ruling.decision == "denied" else None
            return between(since_ms, details.get(DECIDED_MS, refused_ms)) or None
        if fact.ended_ms and isinstance(ran_ms := details.get("ran_ms"), int):
            return between(asked_ms, fact.ended_ms - ran_ms)
    return None
