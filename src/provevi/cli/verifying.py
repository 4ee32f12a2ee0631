"""The command that checks a store or a bundle."""

import sys
from pathlib import Path
from typing import Any

import click

from provevi.api.verifying import verifying
from provevi.cli import options, output
from provevi.errors import WrongCall
from provevi.home import Home
from provevi.model.evidence import Problem, Verification
from provevi.model.wording import count

PROBLEMS_ON_SCREEN = 20


@click.command()
@click.argument("bundle", type=Path, required=False)
@click.option("--key", metavar="KEY", help="The verifier key to trust, or a file that holds it.")
@click.option(
    "--against",
    type=Path,
    multiple=True,
    metavar="PATH",
    help="A checkpoint that was kept elsewhere, or a folder of them.",
)
@click.option(
    "--witness",
    "witnesses",
    multiple=True,
    metavar="KEY",
    help="A witness that must have cosigned. As 'KEY URL', it is asked for its latest too.",
)
@click.option(
    "--tsa-root",
    "tsa_roots",
    type=Path,
    multiple=True,
    metavar="PEM",
    help="The root of an authority that must have timestamped it.",
)
@click.option("--offline", is_flag=True, help="Don't ask any witness for its latest checkpoint.")
@click.option("--deep", is_flag=True, help="Also check that the index agrees with the ledger.")
@options.as_json
def verify(bundle: Path | None, deep: bool, as_json: bool, **flags: Any) -> None:
    """Check every header, body, link, signature and anchor: of the store, or of a BUNDLE."""
    given = verifying.given(**flags)
    result: Verification
    if bundle and deep:
        raise WrongCall("--deep checks a store's index, and a bundle has none.")
    if bundle:
        from provevi.api import bundling

        result = bundling.verify(bundle, given)
    else:
        with output.progress() as progress:
            result = verifying.verify_home(Home.find(), progress, given, deep)
    if as_json:
        output.print_json(result)
    else:
        _tell(result, bundle or Home.find().path)
    sys.exit(0 if result.ok else 1)


def _tell(result: Verification, place: Path) -> None:
    from provevi.cli.views.screen import line, text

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
    from provevi.cli.views.screen import line, text

    for problem in problems[:PROBLEMS_ON_SCREEN]:
        line("  " if problem.seq is None else f"  entry {problem.seq}: ", problem.what)
    if len(problems) > PROBLEMS_ON_SCREEN:
        line(text("  --json lists more.", "dim"))
