"""Check a store."""

from contextlib import suppress
from pathlib import Path

from provevi.api.store import Store
from provevi.errors import WrongCall
from provevi.ledger import note
from provevi.ledger import verify as checking
from provevi.ledger.verdict import Attestation, Verdict
from provevi.limits import MIB
from provevi.model.evidence import Verification


def verify(store: Store, key: str | None = None, against: Path | None = None) -> Verification:
    """`key` is a verifier key, or a file that holds one. `against` is a file with a checkpoint."""
    verdict, attestations = Verdict(pinned_key(key)), kept_checkpoints(against)
    with suppress(Exception):  # A damaged ledger may take nothing in, and must still be checked.
        store.take_in()
    checking.verify(store.ledger, verdict, attestations)
    return verdict.conclude()


def pinned_key(key: str | None) -> note.Verifier | None:
    if key is None:
        return None
    try:
        return note.Verifier.from_text(_read(Path(key)) if Path(key).is_file() else key)
    except (note.InvalidNote, OSError, ValueError) as error:
        raise WrongCall(f"--key can't be used: {error}.") from error


def kept_checkpoints(path: Path | None) -> list[Attestation]:
    if path is None:
        return []
    try:
        note.claimed_checkpoint(text := _read(path))
    except (note.InvalidNote, OSError, ValueError) as error:
        raise WrongCall(f"{path} can't be used: {error}.") from error
    return [Attestation("kept", text, "the checkpoint that you kept")]


def _read(path: Path) -> str:
    """Editors and mail change line ends and the last newline, which no signature depends on."""
    with path.open(encoding="utf-8-sig") as file:
        return file.read(MIB).strip() + "\n"
