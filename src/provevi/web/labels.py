"""Short names and figures for a page."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from provevi.model import wording


def project_names(projects: Collection[str]) -> dict[str, str]:
    """Name each by its folder, and also by the path to that where two have the same name."""
    names = {project: wording.project_name(project) for project in projects}
    uses = Counter(names.values())
    return {
        project: name if uses[name] == 1 else f"{name} ({project.rpartition(name)[0]})"
        for project, name in names.items()
    }


def title(text: str | None, session: str) -> str:
    return text or f"Session {wording.short_id(session)}"


def marked(text: str, marks: Sequence[tuple[int, int]]) -> Iterator[tuple[str, bool]]:
    """Yield the pieces of a text, and whether each is marked."""
    done = 0
    for start, end in sorted(marks):
        start = max(start, done)
        if end > start:
            yield text[done:start], False
            yield text[start:end], True
            done = end
    yield text[done:], False


def took(milliseconds: int | None) -> str:
    return wording.elapsed(milliseconds) or wording.UNKNOWN
