"""Check a store, with what the verifier brings from outside it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from provevi.anchors import acceptance, hubs
from provevi.anchors.receipts import Receipt
from provevi.anchors.trust import Trust, Witness, authority, receipt_in
from provevi.api.store import Progress, Store
from provevi.api.verifying import memory
from provevi.errors import ProveviError, WrongCall
from provevi.export import urls
from provevi.home import Home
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

    @property
    def receipts(self) -> list[Receipt]:
        return [receipt_in(each.note) for each in self.kept]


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


def verify_home(home: Home, progress: Progress | None, given: Given, deep: bool) -> Verification:
    """Give a verdict even on a store that can't be opened, and remember it."""
    result = _verify_home(home, progress, given, deep)
    stricter = {
        "--key": given.key,
        "--against": given.kept or given.folders,
        "--witness": given.trust.witnesses,
        "--tsa-root": given.trust.authorities,
        "--deep": deep,
    }
    memory.remember(home, result, [name for name, used in stricter.items() if used])
    return result


def _verify_home(home: Home, progress: Progress | None, given: Given, deep: bool) -> Verification:
    verdict = Verdict(given.key)
    is_there = not home.is_local or (home.ledger.exists() and home.ledger.stat().st_size)
    if home.signing_key.exists() and not is_there:
        verdict.altered(f"{home.ledger} has been deleted or emptied")
        return verdict.conclude()
    try:
        store = Store(home, progress)
    except checking.FAULTS as error:
        checking.report(error, verdict)
    except (ProveviError, OSError) as error:
        verdict.cannot_check(str(error).rstrip("."))
    else:
        with store:
            return verify(store, given, deep=deep)
    return verdict.conclude()


def verify(store: Store, given: Given = OFFLINE, *, deep: bool = False) -> Verification:
    verdict = Verdict(given.key)
    with suppress(Exception):  # A damaged ledger may take nothing in, and must still be checked.
        store.take_in()
    checking.verify(
        store.ledger,
        verdict,
        [*given.kept, *_anchored(store, given, verdict), *_cosigned(store, given, verdict)],
    )
    if not (verdict.problems or verdict.unchecked):
        accepted = acceptance.all_in(store.ledger)
        verdict.not_established += [acceptance.remark(*each) for each in accepted.items()]
    if deep and not verdict.problems:
        from provevi.api.verifying import agreement

        agreement.check(store, verdict)
    return verdict.conclude()


def _anchored(store: Store, given: Given, verdict: Verdict) -> list[Attestation]:
    home = store.home
    if not (given.folders or any(given.trust) or home.anchors.exists() or home.may_have_anchors()):
        return []
    from provevi.anchors.checking import Checking

    try:
        anchors = Checking(store.ledger, verdict, given.trust)
        return anchors.attestations(given.folders, given.receipts, given.offline)
    except (ProveviError, *checking.FAULTS) as error:
        verdict.cannot_check(f"the anchors can't be compared with the ledger: {error}")
        return []


def _cosigned(store: Store, given: Given, verdict: Verdict) -> list[Attestation]:
    try:
        return hubs.attestations(store.home, given.trust, verdict)
    except ProveviError as error:
        verdict.cannot_check(str(error).rstrip("."))
        return []


def witness_key(text: str) -> note.Cosigner:
    with _using("The witness's key"):
        return note.Cosigner.from_text(_text_or_file(text))


def _witness(text: str) -> Witness:
    with _using("--witness"):
        key, _, url = _text_or_file(text).strip().replace("\n", " ").partition(" ")
    address = urls.check(url.strip(), "The address in --witness") if url else None
    return Witness(witness_key(key), address)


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
