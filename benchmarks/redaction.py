"""Measure the removal of secrets: how many it finds, and what else it takes for one."""

import argparse
import random
import re
import tempfile
from collections import Counter, defaultdict
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from benchmarks import secret_places, secret_shapes
from provevi.api import importing
from provevi.api.store import Store
from provevi.home import Home
from provevi.privacy.matching import PLACEHOLDER
from provevi.privacy.redactor import Redactor
from tests import feed
from tests.transcripts import Transcript, tool_use

# A secret has leaked if this many of its random characters in a row are stored.
PIECE = 8
HEX_PIECE = 12  # A shorter one turns up by chance in the store's own ids.


class Planted(NamedTuple):
    kind: str
    view: str
    text: str
    parts: list[str]


def plant(seed, each):
    """Yield `each` secrets of every shape of key, and for every named place."""
    chance = random.Random(seed)

    def planted(kind, place, secret, parts):
        view = chance.choice(list(secret_places.VIEWS))
        return Planted(kind, view, secret_places.VIEWS[view](place.replace("§", secret)), parts)

    for _ in range(each):
        for kind, shapes in secret_shapes.KEYS.items():
            for shape in shapes.split():
                place = chance.choice(secret_places.ANYWHERE)
                yield planted(kind, place, *secret_shapes.make(shape, chance))
        for place in secret_places.PRIVATE_KEYS:
            yield planted("private-key", place, *secret_shapes.private_key(chance))
        for kind, shapes, places in secret_places.NAMED:
            for place in places:
                yield planted(kind, place, *secret_shapes.make(chance.choice(shapes), chance))


def leaked(secrets, folder):
    """Import the secrets as a session, and return those of which the store holds a piece."""
    session = Transcript()
    for number, secret in enumerate(secrets):
        text, call = secret.text, f"toolu_{number}"
        match number % 5:
            case 0:
                session.prompt(text)
            case 1:
                session.reply(text)
            case 2:
                session.reply(tool_use(call, command=text))
            case _:
                session.result(call, text, toolUseResult={"stdout": text})
    home = Home(folder / "store")
    with Store(home) as store:
        importing.import_files(store, [session.write(folder / "sessions")])
        if store.ledger.end() != len(secrets):
            raise RuntimeError("Not every line was recorded.")
    stored = _without_escapes(PLACEHOLDER.sub(b" ", feed.everything_stored(home)))
    pieces = [set(_telling_pieces(secret)) for secret in secrets]
    sought = set().union(*pieces)
    found = sought.intersection(chain(_pieces(stored, PIECE), _pieces(stored, HEX_PIECE)))
    return [secret for secret, own in zip(secrets, pieces, strict=True) if own & found]


def _telling_pieces(secret):
    for part in secret.parts:
        yield from _pieces(part.encode(), HEX_PIECE if re.fullmatch("[0-9a-f]+", part) else PIECE)


def _pieces(data, size):
    return (data[start : start + size] for start in range(len(data) - size + 1))


def _without_escapes(data):
    data = re.sub(rb"\\u00([2-7][0-9a-f])", lambda match: bytes.fromhex(match[1].decode()), data)
    return data.replace(b"\\", b"")


def report_recall(options):
    secrets = list(plant(options.seed, options.each))
    with tempfile.TemporaryDirectory() as folder:
        missed = leaked(secrets, Path(folder))
    for secret in missed:
        print(f"{secret.kind}, {secret.view}: {secret.text[:300]!r}")
    made, misses = (Counter(secret.kind for secret in some) for some in (secrets, missed))
    for kind, count in misses.most_common():
        print(f"{kind}: missed {count:,} of {made[kind]:,}")
    removed = len(secrets) - len(missed)
    print(f"Removed {removed:,} of {len(secrets):,} ({removed / len(secrets):.2%}),", end=" ")
    print(f"and all of {len(made) - len(misses)} kinds in {len(made)}.")


def hits(folder):
    """Return each distinct text that would be removed from the lines of a folder's files."""
    redactor, found, size = Redactor(bytes(32)), defaultdict(list), 0
    for path in sorted(path for path in folder.rglob("*") if path.is_file()):
        with path.open("rb") as file:
            for number, line in enumerate(file, 1):
                size += len(line)
                for secret in dict.fromkeys(redactor.secrets(line)):
                    before = line.partition(secret)[0][-60:] if secret in line else b""
                    found[secret].append(f"{path}:{number}, after {before!r}")
    return found, size


def report_hits(options):
    found, size = hits(options.folder)
    for secret, places in found.items():
        print(f"{secret[:80]!r} in {len(places)} lines, first {places[0]}")
    print(f"{len(found):,} distinct hits in {size / 1e6:,.1f} MB.")


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.redaction", description=__doc__)
    commands = parser.add_subparsers(required=True)
    recall = commands.add_parser("recall", help="list the generated secrets that reach a store")
    recall.add_argument("--seed", type=int, default=1)
    recall.add_argument("--each", type=int, default=100, help="of each shape or place (100)")
    recall.set_defaults(report=report_recall)
    listing = commands.add_parser("hits", help="print, unmasked, what a folder's files would lose")
    listing.add_argument("folder", type=Path)
    listing.set_defaults(report=report_hits)
    options = parser.parse_args()
    if options.report is report_recall and options.each < 1:
        parser.error("--each must be at least 1")
    if options.report is report_hits and not options.folder.is_dir():
        parser.error(f"{options.folder} is not a folder")
    options.report(options)


if __name__ == "__main__":
    main()
