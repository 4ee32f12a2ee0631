"""The words for an activity, which every format shares."""

from datetime import datetime

import msgspec

from provevi.model import wording
from provevi.model.facts import OUTPUT_CUT, PROMPT, strings_in, summarise
from provevi.model.views import Activity, Session

MOST_ARGUMENTS = 40
DECIDERS = {
    "person": "a person",
    "rule": "a rule",
    "mode": "the mode",
    "hook": "a hook",
    "program": "a program",
    "model": "a model",
}

_arguments = msgspec.json.Decoder(dict[str, msgspec.Raw] | str).decode


def visible(text: str) -> str:
    """Return recorded text with nothing that a terminal or a browser would act on."""
    if text.isprintable():
        return text
    text = wording.mark_invisible(wording.without_colours(text))
    return text.replace("\r\n", "\n").replace("\r", "\n")


def is_prompt(activity: Activity) -> bool:
    return activity.kind == "turn" and activity.name == PROMPT


def is_compaction(activity: Activity) -> bool:
    return activity.kind == "event" and activity.name == "compaction"


def name(activity: Activity) -> str:
    if activity.kind in ("turn", "event"):
        return activity.name.replace("_", " ").capitalize()
    return activity.name


def gist(activity: Activity, project: str | None, input: str | None = None) -> str:
    """Return one line, with paths from the project's folder on, and arguments not as JSON."""
    line = activity.summary or ""
    if input and line.startswith("{"):
        found = arguments(input)
        briefs = (
            f"{key}: {_items(text) if is_json else text[:200]}" for key, text, is_json in found
        )
        line = summarise(" · ".join(briefs))
    return short_path(line, project)


def _items(value: str) -> str:
    """Tell each object of a list, such as a plan's steps, by its longest string."""
    try:
        items = msgspec.json.decode(value, type=list[dict[str, object]])
    except (msgspec.DecodeError, RecursionError):
        return value[:200]
    return ", ".join(max(strings_in(item), key=len, default="")[:200] for item in items[:20])


def short_path(text: str, project: str | None) -> str:
    if project and len(project) > 1:
        for separator in "/\\":
            text = text.removeprefix(project + separator)
    return text


def arguments(input: str) -> list[tuple[str, str, bool]]:
    """Return each argument's name and text, and whether that text is JSON."""
    try:
        found = _arguments(input)
        if isinstance(found, str):
            return [("input", found, False)]
        if len(found) <= MOST_ARGUMENTS:
            return [(key, *_readable(bytes(value))) for key, value in found.items()]
    except (ValueError, msgspec.DecodeError, RecursionError):
        pass
    return [("input", input, False)]


def _readable(value: bytes) -> tuple[str, bool]:
    if value.startswith(b'"'):
        return msgspec.json.decode(value, type=str), False
    # Indentation grows with the square of the depth.
    is_shallow = value.count(b"[") + value.count(b"{") < 200
    return (msgspec.json.format(value) if len(value) > 80 and is_shallow else value).decode(), True


def approval(activity: Activity) -> str:
    """Say who allowed or denied a tool call, if that is known."""
    decision, decider = activity.details.get("decision"), activity.details.get("decided_by")
    if decision not in ("allowed", "denied") or decider not in DECIDERS:
        return ""
    ms = activity.details.get("waited_ms")
    wait = f" after {wording.elapsed(ms)}" if isinstance(ms, int) and ms >= 1000 else ""
    return f"{decision} by {DECIDERS[str(decider)]}{wait}"


def took(activity: Activity) -> str:
    return wording.duration(activity.started_at, activity.ended_at)


def context(activity: Activity) -> int | None:
    """Return the tokens that a model call was given."""
    if not (tokens := activity.tokens):
        return None
    classes = (tokens.input_uncached, tokens.cache_read, tokens.cache_write)
    return None if classes == (None, None, None) else sum(filter(None, classes))


def spending(activity: Activity) -> str:
    """Return the tokens and cost of a model call, or of all those in a turn or a subagent."""
    if not (tokens := activity.tokens) or not (tokens.total or activity.cost_usd is None):
        return ""
    cost = wording.dollars(activity.cost_usd, activity.at_least)
    if activity.kind != "model_call":
        return f"{wording.compact(tokens.total)} tokens · {cost}"
    return (
        f"{wording.compact(context(activity))} in · {wording.compact(tokens.output)} out · {cost}"
    )


def moment(at: datetime | None) -> str:
    return f"{at:%Y-%m-%d %H:%M} UTC" if at else ""


def work(session: Session) -> list[str]:
    counts = {
        "prompt": session.prompts,
        "model call": session.model_calls,
        "tool call": session.tool_calls,
        "subagent": session.subagents,
        "unpriced call": session.unpriced_calls,
        "incomplete call": session.incomplete_calls,
    }
    return [wording.count(number, noun) for noun, number in counts.items() if number]


def notes(activity: Activity) -> list[str]:
    """Return what else a reader should know about an activity that they have opened."""
    details = activity.details
    found = [
        approval(activity),
        f"exit status {details['exit_code']}" if details.get("exit_code") else "",
        str(details.get("error", ""))[:2000],
        activity.gaps.get(OUTPUT_CUT, ""),
    ]
    return [note for note in found if note]
