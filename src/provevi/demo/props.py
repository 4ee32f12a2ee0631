"""The bulk that gives the sample's sessions a usual size: instructions, and files that are read."""

import random
from itertools import product

from msgspec import Struct

VERBS = ("load", "save", "find", "check", "merge", "render", "archive", "count", "sync", "export")
LAYERS = ("models", "api", "jobs", "views", "forms", "storage", "reports", "admin")

INSTRUCTIONS = """\
You are a coding agent in a made-up project. {about}

Read before you edit, keep changes small, and run the tests that a change touches.
Ask before you delete anything or leave the project's folder.

# The project's files

{files}
"""

FUNCTION = '''
def {verb}_{noun}(db: Database, {noun}_id: int, *, limit: int = {limit}) -> list[Row]:
    """{Verb} the {noun} and its {other} rows, newest first."""
    {noun} = db.{noun}s.get({noun}_id)
    if {noun} is None:
        raise NotFound(f"no {noun} {{{noun}_id}}")
    rows = db.{other}s.where({noun}_id={noun}.id).order_by("-created_at").limit(limit)
    return [{verb}(row) for row in rows if not row.deleted]
'''


class Project(Struct):
    about: str
    nouns: list[str]

    def instructions(self) -> str:
        paths = (
            f"{top}/{layer}/{prefix}{verb}_{noun}.py"
            for (top, prefix), layer, verb, noun in product(
                (("src", ""), ("tests", "test_")), LAYERS, VERBS, self.nouns
            )
        )
        return INSTRUCTIONS.format(about=self.about, files="\n".join(paths))

    def source(self, path: str) -> str:
        rng = random.Random(path)
        names = rng.sample(list(product(VERBS, self.nouns)), rng.randint(12, 40))
        return "from .db import Database, NotFound, Row\n\n" + "\n".join(
            FUNCTION.format(
                verb=verb,
                Verb=verb.title(),
                noun=noun,
                other=rng.choice(self.nouns),
                limit=rng.choice((20, 50, 100)),
            )
            for verb, noun in names
        )
