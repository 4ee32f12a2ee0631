"""An admin's erasures, and the retention. Each erasure's entry names who ordered it."""

from pathlib import Path

from provevi.api.erasing import secret, sessions
from provevi.api.erasing.plan import Plan
from provevi.api.store import Store
from provevi.errors import WrongCall
from provevi.hub import accesses
from provevi.hub.members import Members
from provevi.hub.registry import Registry
from provevi.model.wording import count

LONGEST_DAYS = 36_500
COPIES = (
    "The member's own machines, and the agents' files there",
    "Backups, bundles and exports made earlier, and what the model's provider has",
)


def of_session(store: Store, by: str, session: str, reason: str) -> Plan:
    return _on_hub(sessions.SessionErasure(store, session, _signed(by, reason)))


def of_secrets(store: Store, by: str, file: Path, reason: str) -> Plan:
    return _on_hub(secret.in_file(store, file, _signed(by, reason)))


def by_age(store: Store, by: str, age: str, reason: str | None = None) -> Plan:
    return _on_hub(sessions.Pruning(store, age, _signed(by, reason or f"older than {age}")))


def retention_days(registry: Registry) -> int | None:
    with registry.reading() as db:
        days: int | None = db.execute("SELECT value FROM settings WHERE name = 'retention'").get
        return days


def set_retention(registry: Registry, days: int | None, by: str) -> None:
    if days is not None and not 1 <= days <= LONGEST_DAYS:
        raise WrongCall(f"The retention is from 1 to {LONGEST_DAYS:,} days.")
    with registry.writing() as db:
        db.execute("DELETE FROM settings WHERE name = 'retention'")
        if days:
            db.execute("INSERT INTO settings (name, value) VALUES ('retention', ?)", (days,))
        what = f"set the hub's retention to {count(days, 'day') if days else 'none'}"
        accesses.put(db, Members(registry).all(), by, "manage", what)


def _signed(by: str, reason: str) -> str:
    if not reason.strip():
        raise WrongCall("Give a reason. The member's log keeps it.")
    return f"By {by}: {reason}"


def _on_hub(plan: Plan) -> Plan:
    """A plan looks for a member's files on this machine, where their paths mean nothing."""
    report = plan.report
    shared = [each for each in report.copies if each.startswith("The session ")]
    replaced = [each for each in report.copies if each.endswith("that a restore replaced")]
    report.copies = [*shared, *replaced, *COPIES]
    return plan
