"""Compare a request with the one before it, and that with what the usage says of the cache."""

from collections import Counter
from collections.abc import Hashable

import msgspec

from provevi.api.context.window import Window
from provevi.model.context import Cache, CacheState, Changes, Part, Setting

HELD = 0.9  # Providers cache in steps, so a little less than all is read even then.
SHORTEST_CACHED = 1024  # In tokens.
SHORTEST_LIFE_MS = 5 * 60_000


def compare(previous: str, before: Window, now: Window, compacted: bool, idle_ms: int) -> Changes:
    """Also mark the parts of `now` that are new."""
    pairs = zip(before.identities, now.identities, strict=False)
    shortest = min(len(before.parts), len(now.parts))
    kept = next((at for at, (old, new) in enumerate(pairs) if old != new), shortest)
    added, dropped = _only_in(now, before, kept), _only_in(before, now, kept)
    for part in added:
        part.is_new = True
    settings = _settings(before, now)
    is_other_model = any(setting.name == "model" for setting in settings)
    return Changes(
        previous=previous,
        compacted=compacted,
        added=[part.number for part in added],
        dropped=dropped,
        settings=settings,
        cache=_cache(before, now, 0 if is_other_model else kept, is_other_model, idle_ms),
    )


def _only_in(window: Window, other: Window, start: int) -> list[Part]:
    spare = Counter[Hashable](other.identities[start:])
    found = []
    for part, identity in zip(window.parts[start:], window.identities[start:], strict=True):
        spare[identity] -= 1
        if spare[identity] < 0:
            found.append(part)
    return found


def _settings(before: Window, now: Window) -> list[Setting]:
    old, new = (
        {
            name: msgspec.json.encode(value, order="sorted").decode()
            for name, value in window.request.settings.items()
        }
        for window in (before, now)
    )
    changed = (name for name in old | new if old.get(name) != new.get(name))
    return [Setting(name, old.get(name), new.get(name)) for name in changed]


def _cache(before: Window, now: Window, kept: int, is_other_model: bool, idle_ms: int) -> Cache:
    read, previous = now.usage.cache_read if now.usage else None, before.input_tokens
    is_broken = kept < len(before.parts)
    lost = sum(part.estimated_tokens for part in before.parts[kept:])
    whole = previous or sum(part.estimated_tokens for part in before.parts)
    state: CacheState
    if is_broken:
        state = "broke"
        cause = "The model is another" if is_other_model else _difference(before, now, kept)
    else:
        seen = "As far as it is recorded, the" if now.request.source == "partial" else "The"
        cause = f"{seen} request starts with all of the previous one"
        is_known = read is not None and previous is not None
        state = "unknown" if not is_known else "held" if (read or 0) >= HELD * whole else "missed"
    sentences = [f"{cause}.", _usage(read, previous)]
    if state == "broke" and now.request.source == "partial" and not is_other_model:
        sentences.append("Neither request is recorded whole, so it may have broken earlier.")
    if state == "missed":
        sentences.append(_guess(before, now, idle_ms))
    return Cache(
        state=state,
        broke_at=kept + 1 if is_broken and kept < len(now.parts) else None,
        estimated_kept_tokens=0 if is_other_model else max(0, whole - lost),
        previous_tokens=previous,
        read_tokens=read,
        explanation=" ".join(filter(None, sentences)),
    )


def _difference(before: Window, now: Window, kept: int) -> str:
    old = before.parts[kept]
    if kept == len(now.parts):
        return f"The request ends where the previous one had its {_label(old)}"
    new = now.parts[kept]
    if (old.kind, old.name) == (new.kind, new.name):
        return f"Part {new.number} ({_label(new)}) differs from the previous request's"
    return f"Part {new.number} ({_label(new)}) stands where the previous request had {_label(old)}"


def _label(part: Part) -> str:
    return f"{part.kind.replace('_', ' ')} {part.name}".rstrip()


def _usage(read: int | None, previous: int | None) -> str:
    if read is None:
        return "No usage says what was read from the cache."
    of = f"; the previous call's input was {previous:,}" if previous else ""
    return f"The call read {read:,} tokens from the cache{of}."


def _guess(before: Window, now: Window, idle_ms: int) -> str:
    if (before.input_tokens or 0) < SHORTEST_CACHED:
        return "That is probably too short to be cached."
    if idle_ms > SHORTEST_LIFE_MS:
        return f"{idle_ms // 60_000:,} minutes lie between them, so the cache may have expired."
    if before.request.settings != now.request.settings:
        return "A changed parameter may be the cause."
    return ""
