"""Which parts are measured at which size, for whom, and how often."""

from typing import NamedTuple

from benchmarks.parts import PARTS
from benchmarks.subjects import SUBJECTS

LARGE_MB = 1000  # From here on there are fewer repeats, and no slow peer unless it is named.


class Step(NamedTuple):
    mb: float
    part: str
    runs: dict[str, int]  # By subject.


def main_size(sizes):
    """The targets are for the last but one, and the largest shows how provevi scales from it."""
    return sorted(sizes)[-2:][0]


def steps(sizes, parts, named_subjects=None):
    """What the targets need comes first, since a run may be cut short."""
    main = main_size(sizes)
    parts = [name for name in PARTS if name in parts]
    wanted = [(main, name) for name in parts if PARTS[name].history]
    for mb in sorted(set(sizes) - {main}, reverse=True):
        wanted += [(mb, name) for name in parts if PARTS[name].at_every_size]
    wanted += [(main, name) for name in parts if not PARTS[name].history]
    planned = (Step(mb, name, _runs(PARTS[name], mb, named_subjects)) for mb, name in wanted)
    return [step for step in planned if step.runs]


def _runs(part, mb, named_subjects):
    is_large = bool(part.history) and mb >= LARGE_MB
    usual = [name for name, subject in SUBJECTS.items() if not (is_large and subject.is_slow)]
    return {
        name: 1 if is_large or SUBJECTS[name].is_slow else part.runs
        for name in named_subjects or usual
        if part.suits(SUBJECTS[name])
    }
