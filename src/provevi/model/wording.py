"""Figures and recorded text as people read them."""

import re
from datetime import UTC, datetime

UNKNOWN = "–"

_COLOURS = r"\x1b\[[0-9;?]*[A-Za-z]"  # These two are compiled on first use, for a quick start.
# Control codes other than tabs and line ends, and the marks that reorder text on the screen.
_INVISIBLE = "[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"


def without_colours(text: str) -> str:
    return re.sub(_COLOURS, "", text) if "\x1b" in text else text


def mark_invisible(text: str) -> str:
    return re.sub(_INVISIBLE, "\ufffd", text)


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def compact(number: int | None) -> str:
    if number is None:
        return UNKNOWN
    for size, unit in ((10**9, "B"), (10**6, "M"), (10**3, "k")):
        if number >= size * 0.9995:
            return (
                f"{number / size:.3g}{unit}" if number < size * 999.5 else f"{number // size}{unit}"
            )
    return str(number)


def tokens(number: int | None, partial_calls: int) -> str:
    """A plus marks a sum that leaves out what wasn't reported."""
    return compact(number) + "+" * bool(partial_calls and number is not None)


def dollars(cost: float | None, at_least: bool = False) -> str:
    """A plus marks a sum that leaves something out."""
    if cost is None:
        return "unpriced"
    text = "<$0.01" if 0 < cost < 0.005 else f"${cost:,.2f}"
    return text + "+" * at_least


def percent(share: float | None) -> str:
    """Nearly all is never shown as all."""
    if share is None:
        return UNKNOWN
    return ">99%" if 0.995 <= share < 1 else f"{share:.0%}"


def duration(start: datetime | None, end: datetime | None) -> str:
    """Return nothing where there is no measure of it."""
    return elapsed((end - start).total_seconds() * 1000 if start and end else None)


def elapsed(milliseconds: float | None) -> str:
    seconds = (milliseconds or 0) / 1000
    if seconds <= 0:
        return ""
    if seconds < 59.95:
        return f"{seconds * 1000:.0f}ms" if seconds < 1 else f"{seconds:.1f}s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes}m {rest:02}s" if minutes < 60 else f"{minutes // 60}h {minutes % 60:02}m"


def age(at: datetime | None) -> str:
    if at is None:
        return UNKNOWN
    seconds = (datetime.now(UTC) - at).total_seconds()
    if not -60 < seconds < 7 * 86_400:
        return f"{at.astimezone():%Y-%m-%d}"
    for size, unit in ((86_400, "d"), (3600, "h"), (60, "m")):
        if seconds >= size:
            return f"{seconds // size:.0f}{unit} ago"
    return "just now"


def qualified(agent: str, session: str) -> str:
    """Two agents may use one id. This names the session of one."""
    return f"{agent}:{session}"


def short_id(session: str) -> str:
    """A UUID of version 7 starts with the time, and its first eight digits last for a minute."""
    return session[: 13 if session[13:15] == "-7" else 8]


def project_name(project: str | None) -> str:
    return (project or "").replace("\\", "/").rstrip("/").rpartition("/")[2] or project or UNKNOWN
