"""Show what fills a model's window, and what has changed since the call before."""

from collections.abc import Sequence

from provevi.cli.views.screen import Cell, line, table, text
from provevi.model.context import CacheState, Changes, Context, Part, Source
from provevi.model.facts import summarise
from provevi.model.wording import compact, count, short_id

BAR_CELLS = 24
NAME_CHARACTERS = 40
CHANGES_ON_SCREEN = 5

SOURCES: dict[Source, tuple[str, str]] = {
    "captured": ("green", "the body that was sent"),
    "rebuilt": ("green", "all that the model read, from the agent's records"),
    "partial": ("yellow", "only some of the request is recorded"),
}
CACHE_STYLES: dict[CacheState, str] = {"held": "green", "broke": "yellow", "missed": "yellow"}


def show(found: Context, limit: int | None) -> None:
    """With no `limit`, all parts are listed, in the order in which the model reads them."""
    _heading(found)
    total = sum(part.estimated_tokens for part in found.parts) + found.unexplained_tokens
    if total:
        line()
        _shares(found, total)
    if found.parts:
        line()
        _parts(found.parts, limit)
    line()
    if found.changes:
        _changes(found, found.changes, limit and CHANGES_ON_SCREEN)
        line()
    basis = "scaled to the call's real input" if found.is_scaled else "from the size of each text"
    line(text(f"~ marks an estimate, {basis}. --part N prints a part, --raw the request.", "dim"))


def _heading(found: Context) -> None:
    facts = [found.model, found.purpose, found.status if found.status != "ok" else None]
    facts += [f"{found.at.astimezone():%Y-%m-%d %H:%M:%S}" if found.at else None]
    facts += [f"{found.agent} session {short_id(found.session)}"]
    line(text(found.activity, "bold"), "  ", "  ".join(map(summarise, filter(None, facts))))
    if found.chosen:
        line(text(f"{found.chosen.capitalize()}.", "dim"))
    style, meaning = SOURCES[found.source]
    line(text(found.source.capitalize(), style), f": {meaning}.")
    for lack in found.lacks:
        line(f"  It lacks {lack}.")
    for note in found.notes:
        line(text(f"  {note}", "dim"))
    if found.input_tokens and (used := found.tokens):
        classes = (used.cache_read, "read from the cache"), (used.cache_write, "written to it")
        told = "".join(f", {tokens:,} {what}" for tokens, what in classes if tokens is not None)
        line(text(f"{found.input_tokens:,} input tokens", "bold"), told)


def _shares(found: Context, total: int) -> None:
    rows = [(_kind(each.kind), f"{each.parts:,}", each.estimated_tokens) for each in found.shares]
    if found.unexplained_tokens:
        rows.append(("not recorded", "", found.unexplained_tokens))
    table(
        ("KIND", ">PARTS", ">TOKENS", ">SHARE", ""),
        (
            (kind, parts, _about(tokens), f"{tokens / total:.0%}", _bar(tokens / total))
            for kind, parts, tokens in sorted(rows, key=lambda row: -row[2])
        ),
    )


def _parts(parts: Sequence[Part], limit: int | None, is_numbered: bool = True) -> None:
    ordered = sorted(parts, key=lambda part: -part.estimated_tokens) if limit else parts
    table(
        (">PART" if is_numbered else ">WAS", ">TOKENS", "KIND", "NAME", "TEXT"),
        (_row(part) for part in ordered[:limit]),
    )
    if rest := ordered[limit:] if limit else ():
        line(text(f"… and {_amount(rest, 'smaller part')}. --all lists them.", "dim"))


def _row(part: Part) -> tuple[Cell, ...]:
    name = part.name if len(part.name) <= NAME_CHARACTERS else f"…{part.name[-NAME_CHARACTERS:]}"
    number = text(f"+{part.number}", "green") if part.is_new else str(part.number)
    return number, _about(part.estimated_tokens), _kind(part.kind), name, text(part.summary, "dim")


def _changes(found: Context, changes: Changes, limit: int | None) -> None:
    line(text("Since the previous call", "bold"), f" ({changes.previous})")
    for setting in changes.settings:
        before, after = (
            summarise(value or "not sent") for value in (setting.before, setting.after)
        )
        line(f"{summarise(setting.name)}: {before} → {after}")
    cache = changes.cache
    state = "missed in part" if cache.state == "missed" and cache.read_tokens else cache.state
    line(text(f"Cache {state}.", CACHE_STYLES.get(cache.state, "")), f" {cache.explanation}")
    added = [part for part in found.parts if part.is_new]
    line(f"Added {_amount(added)}." if added else "Nothing was added.")
    if added and limit:
        _parts(added, limit)
    if changes.dropped or changes.compacted:
        who = "A compaction dropped" if changes.compacted else "Dropped"
        line(text(f"{who} {_amount(changes.dropped)}.", "yellow"))
    if changes.dropped:
        _parts(changes.dropped, limit, is_numbered=False)


def _amount(parts: Sequence[Part], noun: str = "part") -> str:
    return f"{count(len(parts), noun)}, {_about(sum(p.estimated_tokens for p in parts))} tokens"


def _about(tokens: int) -> str:
    return f"~{compact(tokens)}"


def _kind(kind: str) -> str:
    return kind.replace("_", " ")


def _bar(share: float) -> Cell:
    return text("█" * round(share * BAR_CELLS), "cyan")
