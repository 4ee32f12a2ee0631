"""Draw a transcript as HTML. The session's page and the exported file both come from here."""

from collections.abc import Callable, Container, Iterable, Iterator
from functools import cache, cached_property
from math import log
from zlib import crc32

import jinja2
from markupsafe import Markup

from provevi.documents import bodies, labels, rows, templating, timeline
from provevi.documents.bodies import Clipper
from provevi.documents.outline import MAIN, Outline, Part
from provevi.model import wording
from provevi.model.transcripts import Texts
from provevi.model.views import Activity

Link = Callable[..., str]  # Makes an address on the server from segments and a query.

# Where a subagent's parts go. No recorded text can hold it, as `visible` replaces it.
_THREAD = Markup("\0")


class Drawing:
    """With `link`, it is for a page, and leaves out what that can fetch. A file gets all."""

    def __init__(
        self,
        outline: Outline,
        link: Link | None = None,
        at: str = "",
        words: Iterable[str] = (),
        asked_for: str = "",
    ) -> None:
        self.outline, self.link, self.at = outline, link, at
        self.session = outline.transcript.session
        self._qualified = wording.qualified(self.session.agent, self.session.id)
        self.name = asked_for if asked_for == self._qualified else self.session.id  # In links.
        self._words = tuple(words)
        self.opened = {part.thread for part in outline.path_to(at)} | {at} if at else set()
        roots = [each for each in outline.transcript.activities if not each.parent]
        if not any(each.kind == "turn" for each in roots):  # Subagents are all there is to read.
            self.opened |= {each.id for each in roots if each.kind == "subagent"}

    def header(self) -> Markup:
        state = self.outline.transcript.state if self.link else None
        return macro("overview.html", "header")(self, state, self._chart)

    def overview(self) -> Markup:
        if not self.outline.transcript.is_whole:
            return macro("overview.html", "overview")(self, None, (), ())
        strips, tools = timeline.strips(self.outline), timeline.tool_times(self.outline)
        return macro("overview.html", "overview")(self, self._chart, strips, tools)

    def parts(self, parts: Iterable[Part], filled: Container[str] | None = None) -> Iterator[str]:
        """Draw the parts whose ids are in `filled`, or all. The others only hold their place."""
        waiting = list[Part | str](parts)[::-1]  # Subagents nest too deeply for recursion.
        while waiting:
            part = waiting.pop()
            if isinstance(part, str):
                yield part
            elif filled is not None and part.id not in filled:
                yield macro("rows.html", "place")(self, part)
            else:
                groups = rows.groups(self.outline, part)
                *heads, tail = str(macro("rows.html", "part")(self, part, groups)).split("\0")
                subagents = [each for each in part.activities if each.kind == "subagent"]
                waiting.append(tail)
                for head, subagent in reversed(list(zip(heads, subagents, strict=True))):
                    waiting += [*self.outline.threads.get(subagent.id, [])[::-1], head]

    def body(self, activity: Activity, texts: Texts) -> Markup:
        clipper = self.clipper(activity)
        return body(self.name, self.session.agent, activity, texts, self.link, clipper)

    def clipper(self, activity: Activity) -> Clipper:
        return clipper(self._words if activity.id == self.at else ()) if self.link else Clipper()

    def version(self, part: Part) -> str:
        """Return what changes whenever the part would be drawn differently."""
        marks = [
            (each.id, each.status, len(each.entries), each.cost_usd, each.replaced_at)
            for each in self.outline.within(part)
        ]
        ends = [self.endings[each.id].status for each in part.activities if each.id in self.endings]
        state = "running" in ends and self.outline.transcript.state
        return f"{crc32(repr((marks, ends, state)).encode()):x}"

    def period(self, part: Part) -> str:
        return "{} {}".format(*self.outline.periods[part.id])

    def address(self, activity: str) -> str:
        page = self.link("sessions", self.name, at=activity) if self.link else ""
        return f"{page}#{activity}"

    @property
    def key(self) -> str:
        """It tells the sessions of one file apart."""
        return f"{crc32(self._qualified.encode()):x}"

    @property
    def model(self) -> str:
        """The one that last answered in the main thread."""
        if self._chart:
            return self._chart.model
        return next(iter(self.session.models), "")

    @cached_property
    def endings(self) -> dict[str, Activity]:
        """The turns that are running or didn't end well, each by its last activity."""
        last, turn = dict[str, str](), None
        for activity in (each for part in self.outline.threads[MAIN] for each in part.activities):
            turn = activity if activity.parent is None else turn
            if turn and turn.kind == "turn" and turn.status in ("interrupted", "error", "running"):
                last[turn.id] = activity.id
        return {end: self.outline.activities[turn] for turn, end in last.items()}

    @cached_property
    def _chart(self) -> timeline.Chart | None:
        return timeline.chart(self.outline) if self.outline.transcript.is_whole else None


def clipper(words: Iterable[str] = ()) -> Clipper:
    """A page shows this much of a text, and links to the whole."""
    return Clipper(20_000, tuple(words))


def body(
    session: str, agent: str, activity: Activity, texts: Texts, link: Link | None, clipper: Clipper
) -> Markup:
    """Draw what an activity shows when it is opened."""
    blocks = list(bodies.blocks(agent, activity, texts, clipper))
    return macro("bodies.html", "body")(session, activity, blocks, link)


def macro(template: str, name: str) -> Callable[..., Markup]:
    found: Callable[..., Markup] = getattr(_environment().get_template(template).module, name)
    return found


def _size(part: Part) -> int:
    """Guess a part's height, as one of the steps in the style sheet."""
    pixels = 60 + 18 * len(part.activities) + min(part.said, 20_000) // 3
    return min(9, round(log(pixels / 60, 1.6)))


@cache
def _environment() -> jinja2.Environment:
    environment = templating.environment("provevi.documents", labels.visible)
    environment.globals.update(
        wording=wording,
        labels=labels,
        first_words=rows.first_words,
        size=_size,
        THREAD=_THREAD,
        WIDTH=timeline.WIDTH,
        HEIGHT=timeline.HEIGHT,
    )
    return environment
