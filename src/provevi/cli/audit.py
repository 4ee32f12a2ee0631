"""The command that tells whether the record is whole."""

import sys
from collections.abc import Sequence

import click

from provevi.api import audit as auditing
from provevi.cli import options, output
from provevi.cli.views.screen import line, text
from provevi.model import wording
from provevi.model.audit import Audit, ExpectedGap, Finding
from provevi.model.views import Filters

MOST_IDS = 6


@click.command()
@click.argument("name", metavar="[SESSION]", required=False)
@options.filters
@click.option("--gaps", is_flag=True, help="List the expected gaps of many sessions too.")
@options.as_json
def audit(name: str | None, filters: Filters, gaps: bool, as_json: bool) -> None:
    """Compare the routes, and tell what the record lacks.

    Exits with 1 on a finding. What no route can report is an expected gap, and no finding.
    """
    filters = options.with_session(filters, name)
    with output.opened() as store:
        report = auditing.audit(store, filters)
    if as_json:
        output.print_json(report)
    else:
        _show(report, gaps or report.sessions == 1)
    sys.exit(0 if report.ok else 1)


def _show(report: Audit, with_gaps: bool) -> None:
    for finding in report.findings:
        _show_finding(finding)
    if with_gaps and report.expected_gaps:
        line(text("Expected gaps", "bold"))
        for gap in report.expected_gaps:
            line(f"  {gap.what}", text(_extent(gap, report.sessions > 1), "dim"))
        line()
    found = wording.count(len(report.findings), "finding") if report.findings else "No findings"
    mark = text("✓ ", "green") if report.ok else text("✗ ", "bold red")
    more = ""
    if report.expected_gaps and not with_gaps:
        more = f" `--gaps` lists {wording.count(len(report.expected_gaps), 'expected gap')}."
    line(mark, f"{found} in {wording.count(report.sessions, 'session')}.", text(more, "dim"))


def _extent(gap: ExpectedGap, among_many: bool) -> str:
    parts = []
    if among_many and gap.sessions:
        parts += [gap.agent or "", wording.count(len(gap.sessions), "session")]
    if gap.activities:
        parts.append(wording.count(gap.activities, "activity", "activities"))
    return f"  ({', '.join(parts)})" if parts else ""


def _show_finding(finding: Finding) -> None:
    at = f"{finding.started_at.astimezone():%Y-%m-%d %H:%M}" if finding.started_at else None
    about = (finding.session and wording.short_id(finding.session), finding.project, at)
    line(text("✗ ", "bold red"), text(finding.kind, "bold"), "  ", "  ".join(filter(None, about)))
    line(f"  {finding.what}")
    for label, ids in (("activities", finding.activities), ("entries", finding.entries)):
        if ids:
            line(text(f"  {label}: {_some(ids)}", "dim"))
    line(text(f"  → {finding.fix}", "cyan"))
    line()


def _some(ids: Sequence[object]) -> str:
    rest = f", and {len(ids) - MOST_IDS:,} more" if len(ids) > MOST_IDS else ""
    return ", ".join(map(str, ids[:MOST_IDS])) + rest
