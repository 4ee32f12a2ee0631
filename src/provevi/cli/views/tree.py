"""Render a session as a tree."""

from collections import Counter
from collections.abc import Iterable, Iterator

from rich.text import Text

from provevi.cli.views import lists
from provevi.cli.views.screen import STATE_STYLES, console, line, text
from provevi.model import wording
from provevi.model.facts import OUTPUT_CUT, PROMPT
from provevi.model.following import REPLACES
from provevi.model.views import Activity, Session, SessionTree, State
from provevi.model.wording import compact, dollars

MARKS = {
    "turn": ("❯", "bold"),
    "model_call": ("◆", "magenta"),
    "tool_call": ("▸", "blue"),
    "subagent": ("◎", "bold cyan"),
    "event": ("·", "dim"),
}
STATUS_STYLES = {"error": "red", "denied": "red", "running": "green"}
ID_DIGITS = 8  # Of a model call's id: enough for `context`.


def heading(about: Session, state: State | None = None) -> None:
    shown_state = text(f"  {state}", STATE_STYLES[state]) if state else ""
    line(text(about.title or "(no prompt)", "bold"), shown_state)
    started = f"{about.started_at.astimezone():%Y-%m-%d %H:%M}" if about.started_at else None
    agent = " ".join(filter(None, (about.agent, about.agent_version)))
    line(text(about.id, "cyan"), text(f" · {_joined(agent, started)}", "dim"))
    if about.project:
        line(text(_joined(about.project, about.branch), "dim"))


def stream(activities: Iterable[Activity]) -> None:
    """Print each as it comes. One that comes again gets a line only if that says something new."""
    shown: dict[str, tuple[str, str | None]] = {}
    for activity in activities:
        before = shown.get(activity.id) or shown.get(str(activity.details.get(REPLACES)))
        shown[activity.id] = activity.status, activity.summary
        if before == shown[activity.id]:
            continue
        if not before and activity.kind == "turn" and not activity.depth:
            line()
        has_ended = before and before[0] == "running" != activity.status
        line(_row(activity, "  " * activity.depth + ("↳ " if has_ended else "")))


def session(found: SessionTree) -> None:
    about = found.session
    heading(about, found.state)
    cost = dollars(about.cost_usd, about.at_least)
    line(
        _joined(
            lists.work(about),
            f"{wording.tokens(about.tokens.total, about.partial_calls)} tokens",
            cost,
        )
    )
    line()
    for activity, (branch, below) in zip(found.activities, _guides(found.activities), strict=True):
        if activity.kind == "turn" and not activity.depth and activity is not found.activities[0]:
            line()
        line(_row(activity, branch))
        for field, content in (activity.content or {}).items():
            for number, part in enumerate(text(content).plain.split("\n")):
                line(text(f"{below}  {'' if number else field + ':':10}", "dim"), part)
        if activity.content is not None and activity.gaps:
            line(text(f"{below}  {'lacks:':10}{'; '.join(activity.gaps.values())}", "dim"))
    _gaps(found.activities)
    if times := [each.replaced_at for each in found.activities if each.replaced_at]:
        marked, at = wording.count(len(times), "activity", "activities"), max(times).astimezone()
        proved = f"Proved only from the time of replacement, at the latest {at:%Y-%m-%d %H:%M}"
        line(text(f"\n{proved}: {marked} marked as replaced.", "dim"))


def _gaps(activities: list[Activity]) -> None:
    gaps = Counter((each.kind, gap) for each in activities for gap in each.gaps.values())
    if gaps:
        line(text("\nNot reported by the routes that recorded this:", "dim"))
    for (kind, gap), number in gaps.items():
        line(text(f"  {wording.count(number, kind.replace('_', ' '))}: {gap}", "dim"))


def _guides(activities: list[Activity]) -> Iterator[tuple[str, str]]:
    """Yield the lines that lead to each activity, and those that pass below it."""
    last_children = set({activity.parent: activity.id for activity in activities}.values())
    trunk: list[str] = []
    for activity in activities:
        last = activity.id in last_children
        del trunk[activity.depth :]
        branch = "".join(trunk) + ("└ " if last else "├ ") if activity.depth else ""
        trunk.append("" if not activity.depth else "  " if last else "│ ")
        yield branch, "".join(trunk)


def _row(activity: Activity, branch: str) -> Text:
    mark, style = MARKS[activity.kind]
    name = activity.name.replace("_", " ") if activity.kind == "event" else activity.name
    if activity.kind == "model_call" and activity.status == "ok" and not activity.summary:
        summary = text(_purpose(activity), "dim")
    else:
        summary = text(activity.summary or "", style if activity.kind in ("turn", "event") else "")
    label = mark if name == PROMPT and activity.kind == "turn" else f"{mark} {name}"
    left = Text.assemble(text(branch, "dim"), text(label, style), " ", summary)
    tokens = activity.tokens
    spent = tokens and tokens.total
    figures = _joined(
        "inherited" if activity.inherited_from else None,
        "replaced" if activity.replaced_at else None,
        "output cut" if OUTPUT_CUT in activity.gaps else None,
        f"{compact(spent)} tok" if spent else None,
        dollars(activity.cost_usd, activity.at_least) if spent else None,
        wording.duration(activity.started_at, activity.ended_at),
        activity.id[:ID_DIGITS] if activity.kind == "model_call" else None,
    )
    status = "" if activity.status == "ok" else f" {activity.status}"
    right = Text.assemble(
        text(status, STATUS_STYLES.get(activity.status, "yellow")),
        text(f" {figures}" if figures else "", "dim"),
    )
    room = max(20, min(console().width, 120) - right.cell_len)
    left.truncate(room, overflow="ellipsis", pad=bool(right))
    return left + right


def _purpose(activity: Activity) -> str:
    stop_reason = activity.details.get("stop_reason")
    return (
        ""
        if stop_reason in (None, "tool_use", "tool_call")
        else str(activity.details.get("purpose", ""))
    )


def _joined(*parts: str | None) -> str:
    return " · ".join(filter(None, parts))
