"""What `doctor` says of each destination."""

from collections.abc import Iterator

from provevi.api import delivery
from provevi.export import destinations
from provevi.home import Home
from provevi.model import wording
from provevi.model.delivery import Progress
from provevi.model.health import Check

USUAL_LAG_SECONDS = 10


def checks(home: Home) -> Iterator[Check]:
    for name, found in destinations.survey(home).items():
        if isinstance(found, str):
            yield Check(
                f"to {name}", "problem", found, "Nothing is lost. Mend that, and it resumes."
            )
            continue
        for progress in delivery.progress(home, found):
            yield from _channel(name, progress)


def _channel(name: str, progress: Progress) -> Iterator[Check]:
    title, noun = (
        (f"to {name}", "span") if progress.signal == "spans" else (f"logs to {name}", "record")
    )
    last = f", the last {wording.age(progress.last_sent_at)}" if progress.last_sent_at else ""
    message = (
        f"{wording.count(progress.sent, noun)} sent{last}. Lag: {progress.lag_seconds:,.0f} s."
    )
    if progress.error:
        fix = "Nothing is lost: it is tried again until it goes through."
        yield Check(title, "problem", f"{message} {progress.error}", fix)
    elif progress.lag_seconds > USUAL_LAG_SECONDS:
        yield Check(title, "warning", message, "The recorder delivers: see `provevi status`.")
    else:
        yield Check(title, "ok", message)
    if progress.set_aside_because:
        message = (
            f"{wording.count(progress.set_aside, noun)} set aside: {progress.set_aside_because}"
        )
        fix = f"`provevi export --to {name}` tries again, and `doctor --dismiss` forgets this."
        yield Check(title, "problem", message, fix)
