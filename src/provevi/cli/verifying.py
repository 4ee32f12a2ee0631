"""The command that checks a store."""

import sys
from pathlib import Path

import click

from provevi.api import verifying
from provevi.cli import options, output
from provevi.model.evidence import Problem, Verification
from provevi.model.wording import count

PROBLEMS_ON_SCREEN = 20


@click.command()
@click.option("--key", metavar="KEY", help="The verifier key to trust, or a file that holds it.")
@click.option("--against", type=Path, metavar="FILE", help="A checkpoint that was kept elsewhere.")
@options.as_json
def verify(key: str | None, against: Path | None, as_json: bool) -> None:
    """Check every header, body, link and signature."""
    with output.opened() as store:
        result = verifying.verify(store, key, against)
    if as_json:
        output.print_json(result)
    else:
        _tell(result, store.home.path)
    sys.exit(0 if result.ok else 1)


def _tell(result: Verification, place: Path) -> None:
    from provevi.cli.screen import line, text

    if result.problems:
        problems = count(len(result.problems), "problem")
        line(text(f"✗ Altered. The record isn't intact: {problems}.", "bold red"))
        _list(result.problems)
    if result.unchecked:
        line(text("? Couldn't check all of it. That is no sign of a change.", "bold yellow"))
        _list(result.unchecked)
    if result.ok:
        entries = count(result.entries, "entry", "entries")
        line(text(f"✓ {entries} verified", "bold green"), text(f" in {place}", "dim"))
        for sentence in result.established:
            line(f"  {sentence}")
        line(text("\nNot shown by this check:", "dim"))
        for sentence in result.not_established:
            line(text(f"  {sentence}", "dim"))


def _list(problems: list[Problem]) -> None:
    from provevi.cli.screen import line, text

    for problem in problems[:PROBLEMS_ON_SCREEN]:
        line("  " if problem.seq is None else f"  entry {problem.seq}: ", problem.what)
    if len(problems) > PROBLEMS_ON_SCREEN:
        line(text("  --json lists more.", "dim"))
