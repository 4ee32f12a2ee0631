"""The `approvals` command."""

import click

from provevi.cli import options, output
from provevi.model import wording
from provevi.model.approvals import DECIDERS, DECISIONS, Approvals, Decider, Decision
from provevi.model.views import Filters

ON_SCREEN = 30
STYLES = {"allowed": "green", "denied": "red", "unknown": "dim", "person": "bold"}


@click.command()
@options.filters
@click.option("--tool", metavar="NAME", help="Only this tool.")
@click.option("--decision", type=click.Choice(DECISIONS), help="Only this outcome.")
@click.option("--by", "--decided-by", "by", type=click.Choice(DECIDERS), help="Only this decider.")
@click.option("--limit", "-n", type=click.IntRange(0), help="How many; 0 is all.")
@options.as_json
def approvals(
    filters: Filters,
    tool: str | None,
    decision: Decision | None,
    by: Decider | None,
    limit: int | None,
    as_json: bool,
) -> None:
    """Tell who or what allowed or denied each tool call, newest first.

    The table has the latest 30, and JSON has all. The counts are of all that match.
    """
    from provevi.api import approvals as api

    most = ON_SCREEN if limit is None and not as_json else limit or None
    with output.opened() as store:
        found = api.approvals(
            store, filters, tool=tool, decision=decision, decided_by=by, limit=most
        )
    if as_json:
        output.print_json(found)
    else:
        _render(found)


def _render(found: Approvals) -> None:
    from provevi.cli.views.screen import Cell, line, table, text

    if not found.total:
        line("No tool call matches.")
        return
    notes: dict[str, int] = {}
    rows: list[list[Cell]] = [
        [
            text(each.activity[:8], "cyan"),
            wording.age(each.at),
            text(each.decision, STYLES[each.decision]),
            text(each.decided_by, STYLES.get(each.decided_by, "")),
            text(f"[{notes.setdefault(each.basis, len(notes) + 1)}]", "dim"),
            wording.elapsed(each.waited_ms) if each.waited_ms is not None else "",
            f"{each.tool}  {each.summary or ''}",
        ]
        for each in found.approvals
    ]
    table(["ACTIVITY", "WHEN", "DECISION", "BY", "WHY", ">WAITED", "CALL"], rows)
    line()
    for basis, number in notes.items():
        line(text(f"[{number}] ", "dim"), basis)
    line()
    for decision in DECISIONS:
        if counts := [each for each in found.counts if each.decision == decision]:
            parts = ", ".join(f"{each.decided_by} {each.calls:,}" for each in counts)
            calls = sum(each.calls for each in counts)
            line(
                text(f"{calls:,} {decision}", STYLES[decision]),
                f": {parts}" if decision != "unknown" else "",
            )
    if found.waited_ms:
        line(f"{wording.elapsed(found.waited_ms)} spent waiting for answers")
    if found.total > len(rows):
        line(text(f"{len(rows):,} of {found.total:,} tool calls. `--limit 0` lists all.", "dim"))
