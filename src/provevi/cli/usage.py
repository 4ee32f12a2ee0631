"""The `usage` command."""

import sys
from typing import get_args

import click

from provevi.cli import options, output
from provevi.errors import WrongCall
from provevi.model.views import Budget, Filters, Grouping, Split, Totals
from provevi.model.wording import count, dollars


@click.command()
@click.option("--by", type=click.Choice(get_args(Grouping)), default="day", show_default=True)
@click.option("--split", type=click.Choice(get_args(Split)), help="Divide each row further.")
@options.filters
@click.option("--budget", type=float, metavar="USD", help="Exit with 1 if the cost is above this.")
@click.option("--csv", "as_csv", is_flag=True, help="Print the rows as CSV.")
@options.as_json
def usage(
    by: Grouping,
    split: Split | None,
    filters: Filters,
    budget: float | None,
    as_csv: bool,
    as_json: bool,
) -> None:
    """Report tokens and cost.

    A budget is for all that the filters choose, as in `--since 30d --budget 200`.
    """
    if as_csv and as_json:
        raise WrongCall("Choose --csv or --json.")
    with output.opened() as store:
        report = store.usage(filters, by, split=split, budget_usd=budget)
    if as_json:
        output.print_json(report)
    elif as_csv:
        from provevi.api import usage_csv

        sys.stdout.buffer.write(usage_csv.write(report).encode())
    else:
        from provevi.cli.views.usage import render

        render(report)
    if report.budget:
        _judge(report.budget, report.totals)


def _judge(budget: Budget, totals: Totals) -> None:
    spent, allowed = dollars(totals.cost_usd or 0, totals.at_least), dollars(budget.usd)
    if budget.exceeded:
        output.say(f"{spent} is over the budget of {allowed}.", fg="red")
        sys.exit(1)
    if budget.certain:
        output.say(f"{spent} is within the budget of {allowed}.", fg="green")
    else:
        calls = count(totals.unpriced_calls, "unpriced call")
        if not totals.unpriced_calls:
            calls = f"{count(totals.partial_calls, 'call')} without final token counts"
        output.say(f"{spent} is within the budget of {allowed}, but for {calls}.", fg="yellow")
