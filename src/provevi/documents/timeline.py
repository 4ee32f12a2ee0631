"""The figures beside a transcript: the size of the context, spans by turn, and time by tool."""

from collections.abc import Iterator
from typing import NamedTuple

from provevi.documents import labels
from provevi.documents.outline import MAIN, Outline
from provevi.model.views import Activity

WIDTH, HEIGHT = 240, 56  # Of a drawing, in its own units.
MOST_COLUMNS = 60
MOST_SPANS = 600  # In all; where there are more, each stands for its neighbours.
MOST_TOOLS = 8
LANES = {"model_call": 0, "tool_call": 1, "subagent": 2}


class Box(NamedTuple):
    activity: str
    x: float
    width: float
    label: str
    style: str = ""
    lane: int = 0


class Chart(NamedTuple):
    line: str  # The points of a polyline.
    columns: list[Box]
    compactions: list[float]
    latest: int
    peak: int
    calls: int
    model: str  # That of the last call.


class Strip(NamedTuple):
    """A turn or a subagent, and what it did, across its own time."""

    activity: Activity
    number: int | None  # Among the prompts.
    spans: list[Box]


class ToolTime(NamedTuple):
    name: str
    calls: int
    ms: float
    slowest: str


def chart(outline: Outline) -> Chart | None:
    """Subagents and side calls have contexts of their own, so they are left out."""
    sizes, compactions = list[tuple[str, int]](), []
    side_calls = outline.transcript.side_calls
    for activity in (each for part in outline.threads[MAIN] for each in part.activities):
        if labels.is_compaction(activity):
            compactions.append(len(sizes))
        is_own_call = activity.kind == "model_call" and activity.id not in side_calls
        if is_own_call and (size := labels.context(activity)):
            sizes.append((activity.id, size))
    if not sizes:
        return None
    peak, step = max(size for _, size in sizes), WIDTH / len(sizes)
    points = (
        f"{(at + edge) * step:.1f},{HEIGHT - (HEIGHT - 2) * size / peak:.1f}"
        for at, (_, size) in enumerate(sizes)
        for edge in ((0, 1) if len(sizes) < WIDTH or at == len(sizes) - 1 else (0,))
    )
    columns, each = [], -(-len(sizes) // MOST_COLUMNS)
    for first in range(0, len(sizes), each):
        name, size = sizes[first]
        label = f"Call {first + 1}: {size:,} tokens"
        columns.append(Box(name, round(first * step, 1), round(each * step, 1), label))
    marks = [round(at * step, 1) for at in compactions]
    last, latest = sizes[-1]
    model = outline.activities[last].name
    return Chart(" ".join(points), columns, marks, latest, peak, len(sizes), model)


def strips(outline: Outline) -> list[Strip]:
    heads, steps = list[Activity](), dict[str, list[Activity]]()
    holders: dict[str | None, str] = {}  # The turn or the subagent that each activity is in.
    for activity in outline.transcript.activities:
        holder = holders.get(activity.parent)
        if holder and activity.kind in LANES and activity.started_at:
            steps[holder].append(activity)
        if activity.kind in ("turn", "subagent"):
            heads.append(activity)
            holder, steps[activity.id] = activity.id, []
        if holder:
            holders[activity.id] = holder
    slots = min(WIDTH // 2, MOST_SPANS // (2 * len(heads) or 1))
    found, prompts = [], 0
    for head in heads:
        prompts += (is_prompt := labels.is_prompt(head))
        spans = list(_spans(steps[head.id], slots)) if slots else []
        found.append(Strip(head, prompts if is_prompt else None, spans))
    return found


def _spans(steps: list[Activity], slots: int) -> Iterator[Box]:
    timed = [(*_times(step), step) for step in steps]
    if not timed:
        return
    origin = min(start for start, _, _ in timed)
    scale = (WIDTH - 2) / ((max(end for _, end, _ in timed) - origin) or 1)
    is_crowded = len(steps) > 2 * slots
    places: dict[tuple[int, float], list[tuple[float, float, Activity]]] = {}
    for start, end, step in timed:
        x = (start - origin) * scale
        place = LANES[step.kind], x * slots // WIDTH if is_crowded else x
        places.setdefault(place, []).append((x, (end - origin) * scale, step))
    for place in sorted(places):
        near = places[place]
        _, _, shown = max(near, key=lambda span: (span[2].status != "ok", span[1] - span[0]))
        left, right = min(span[0] for span in near), max(span[1] for span in near)
        style = "failed" if shown.status in ("error", "denied") else shown.kind
        label = f"{shown.name} {labels.took(shown)}"
        yield Box(shown.id, round(left, 1), round(max(2, right - left), 1), label, style, place[0])


def tool_times(outline: Outline) -> list[ToolTime]:
    by_name: dict[str, list[tuple[float, str]]] = {}
    for each in outline.transcript.activities:
        if each.kind == "tool_call":
            start, end = _times(each)
            by_name.setdefault(each.name, []).append((end - start, each.id))
    found = [
        ToolTime(name, len(times), 1000 * sum(took for took, _ in times), max(times)[1])
        for name, times in by_name.items()
    ]
    return sorted(found, key=lambda tool: (-tool.ms, -tool.calls))[:MOST_TOOLS]


def _times(activity: Activity) -> tuple[float, float]:
    """Return its start and its end in seconds, which are the same if it has no known length."""
    if not activity.started_at:
        return 0, 0
    start = activity.started_at.timestamp()
    return start, max(start, activity.ended_at.timestamp()) if activity.ended_at else start
