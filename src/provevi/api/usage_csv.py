"""A usage report for a spreadsheet."""

import csv
import io
from typing import Any

from msgspec.structs import asdict

from provevi.model.views import Tokens, ToolUse, Totals, UsageReport, UsageRow
from provevi.model.wording import mark_invisible

_MODEL_COLUMNS = (
    *(name for name in Totals.__struct_fields__ if name != "tokens"),
    *Tokens.__struct_fields__,
)
_TOOL_COLUMNS = ("sessions", "tool_calls", "nested_tool_calls", *ToolUse.__struct_fields__)


def write(report: UsageReport) -> str:
    """With a split, each line is one part of a row."""
    is_split = any(row.parts is not None for row in report.rows)
    has_members = any(getattr(row, "member", None) for row in report.rows)
    columns = ["key", "label", *["member"] * has_members, *["model"] * is_split]
    columns += _TOOL_COLUMNS if report.by == "tool" else _MODEL_COLUMNS
    columns += ["agent"] * (report.by == "session")
    writer = csv.DictWriter(text := io.StringIO(), columns, extrasaction="ignore")
    writer.writeheader()
    for row in report.rows:
        for part in (row.parts or ()) if is_split else (row,):
            names = {"key": row.key, "label": row.label or "", "model": part.key}
            names["agent"] = row.agent or ""
            names["member"] = getattr(row, "member", None) or ""
            writer.writerow(_figures(part) | {name: _cell(text) for name, text in names.items()})
    for each in getattr(report, "left_out", ()):  # A hub's sums say so, if they lack a member.
        writer.writerow({"key": "(left out)", "label": _cell(f"{each.member}: {each.reason}")})
    return text.getvalue()


def _figures(row: UsageRow) -> dict[str, Any]:
    return asdict(row) | asdict(row.tool or row.tokens)


def _cell(text: str) -> str:
    """A spreadsheet would run text that starts like a formula."""
    line = " ".join(mark_invisible(text).splitlines())
    return "'" * line.lstrip().startswith(("=", "+", "-", "@")) + line
