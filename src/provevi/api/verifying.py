"""Check a store, with what the verifier brings from outside it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from provevi.anchors.trust import Authority, Trust, Witness
from provevi.api.store import Store
from provevi.errors import WrongCall
from provevi.ledger import note
from provevi.ledger import verify as checking
from provevi.ledger.verdict import Attestation, Verdict
from provevi.limits import MIB
from provevi.model.evidence import Verification


class Given(NamedTuple):
    """All that a verifier trusts and that didn't come with the record."""

    key: note.Verifier | None = None
    kept: Sequence[Attestation] = ()  # Checkpoints in files.
    folders: Sequence[Path] = ()  # They may hold other stores' checkpoints too.
    trust: Trust = Trust()
    offline: bool = False


NOTHING = Given()
OFFLINE = Given(offline=True)


def given(
    key: str | None = None,
    against: Sequence[Path] = (),
    witnesses: Sequence[str] = (),
    tsa_roots: Sequence[Path] = (),
    offline: bool = False,
) -> Given:
    """A key may be named by a file that holds it. A witness's may have its address after it."""
    with _using("--key"):
        pinned = None if key is None else note.Verifier.from_text(_text_or_file(key))
    return Given(
        pinned,
        [_kept(path) for path in against if not path.is_dir()],
        [path for path in against if path.is_dir()],
        Trust(tuple(map(_witness, witnesses)), tuple(map(authority, tsa_roots))),
        offline,
    )


def verify(store: Store, given: Given = NOTHING, *, deep: bool = False) -> Verification:
    verdict = Verdict(given.key)
    with suppress(Exception):  # A damaged ledger may take nothing in, and must still be checked.
        store.take_in()
    checking.verify(store.ledger, verdict, given.kept)
    if deep and not verdict.problems:
        from provevi.api import verifying_index

        verifying_index.check(store, verdict)
    return verdict.conclude()


def authority(path: Path) -> Authority:
    from provevi.anchors import timestamps

    with _using(path):
        return Authority(str(path), tuple(timestamps.read_roots(_read(path).encode())))


def _witness(text: str) -> Witness:
    with _using("--witness"):
        key, _, url = _text_or_file(text).strip().replace("\n", " ").partition(" ")
        return Witness(note.Cosigner.from_text(key), url.strip() or None)


def _kept(path: Path) -> Attestation:
    with _using(path):
        note.claimed_checkpoint(text := _read(path))
    return Attestation("kept", text, "the checkpoint that you kept")


@contextmanager
def _using(what: str | Path) -> Iterator[None]:
    try:
        yield
    except (note.InvalidNote, OSError, ValueError) as error:
        raise WrongCall(f"{what} can't be used: {error}.") from error


def _text_or_file(text: str) -> str:
    return _read(Path(text)) if Path(text).is_file() else text


def _read(path: Path) -> str:
    """Editors and mail change line ends and the last newline, which no signature depends on."""
    with path.open(encoding="utf-8-sig") as file:
        return file.read(MIB).strip() + "\n"
