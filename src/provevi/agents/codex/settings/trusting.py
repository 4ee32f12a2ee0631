"""Trust provevi's hooks and no others. Codex keeps trust by position, so it must follow a move."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from provevi.agents.codex.settings.handlers import trust_hash, trust_key
from provevi.model.plans import Handler, Hooks, Key, Obstacle, Review, Seen, Settings, table
from provevi.model.wording import count

STATE = ("hooks", "state")
HASH, ENABLED = "trusted_hash", "enabled"

Placed = list[tuple[str, Handler]]


def review(hooks: Hooks, seen: Seen, fix: str) -> Review:
    """For the user's config.toml, which is where Codex looks whatever file a hook is in."""
    state = table(seen.settings, *STATE)
    own = _own_entries(hooks, seen)
    wanted: dict[Key, Any] = {}
    overrides: dict[Key, Any] = {}
    faults: dict[tuple[Path, str], list[str]] = {}
    for source, revision in seen.hook_files.items():
        for name, found in _placed(hooks, source, revision.after, ours=True):
            entry, digest = table(state, name), _hash(found, revision.after)
            hash_key, enabled_key = (*STATE, name, HASH), (*STATE, name, ENABLED)
            # An entry can be left from a hook that the user has deleted. It is given back.
            borrowed = hash_key in seen.overridden or (HASH in entry and name not in own)
            (overrides if borrowed else wanted)[hash_key] = digest
            if enabled_key in seen.overridden or (entry.get(ENABLED) is False and name not in own):
                overrides[enabled_key] = True
            if fault := _fault(entry, digest):
                faults.setdefault((source, fault), []).append(found.event)
    return Review(
        ours=tuple((*STATE, name, field) for name in own for field in table(state, name)),
        wanted=wanted,
        overrides=overrides,
        carried=carried(hooks, seen),
        notes=tuple(_explain(hooks, seen, len(wanted) + len(overrides) > 0)),
        obstacles=tuple(
            Obstacle(str(source), f"Codex skips provevi's {_name(events)}: {fault}.", fix)
            for (source, fault), events in faults.items()
        ),
    )


def carried(hooks: Hooks, seen: Seen) -> dict[Key, Any]:
    """Give each of the user's hooks that moves the entry that it had, or none if it had none."""
    state, own = table(seen.settings, *STATE), _own_entries(hooks, seen)
    cleared: dict[Key, Any] = {}
    moved: dict[Key, Any] = {}
    for source, revision in seen.hook_files.items():
        before, after = (_placed(hooks, source, file, ours=False) for file in revision)
        for (old, _), (new, _) in zip(before, after, strict=True):
            if old != new:
                cleared |= {
                    (*STATE, n, field): None for n in (old, new) for field in table(state, n)
                }
                entry = {} if old in own else table(state, old)
                moved |= {(*STATE, new, field): value for field, value in entry.items()}
    return cleared | moved


def _own_entries(hooks: Hooks, seen: Seen) -> list[str]:
    """Those with the hash of a handler of provevi's, wherever that handler is by now."""
    state, own = table(seen.settings, *STATE), []
    for source, (before, _) in seen.hook_files.items():
        placed = _placed(hooks, source, before, ours=True)
        hashes = [_hash(found, before) for _, found in placed]
        hashes += [trust_hash(event, handler) for event, handler in hooks.variants.items()]
        own += [
            name
            for name in state
            if name.rsplit(":", 3)[0] == str(source) and table(state, name).get(HASH) in hashes
        ]
    return own


def _placed(hooks: Hooks, source: Path, settings: Settings, ours: bool) -> Placed:
    return [
        (trust_key(source, found.event, *found.position), found)
        for found in hooks.find(settings)
        if found.ours == ours
    ]


def _hash(found: Handler, settings: Settings) -> str:
    group = table(settings, "hooks")[found.event][found.position[0]]
    return trust_hash(found.event, found.fields, group.get("matcher"))


def _fault(entry: Mapping[str, Any], digest: str) -> str | None:
    if entry.get(ENABLED) is False:
        return "disabled"
    if HASH not in entry:
        return "not trusted"
    return None if entry[HASH] == digest else "changed or moved since it was trusted"


def _explain(hooks: Hooks, seen: Seen, trusting: bool) -> Iterator[str]:
    state = table(seen.settings, *STATE)
    for source, (_, after) in seen.hook_files.items() if trusting else ():
        placed = _placed(hooks, source, after, ours=True)
        if any(_fault(table(state, name), _hash(found, after)) for name, found in placed):
            yield (
                f"Codex runs only hooks that you trust. Going ahead trusts provevi's "
                f"{count(len(placed), 'hook')} in {source}, and no other. What they run: "
                + placed[0][1].fields["command"]
            )


def _name(events: list[str]) -> str:
    return f"hook for {', '.join(events)}" if len(events) <= 3 else count(len(events), "hook")
