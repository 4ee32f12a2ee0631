"""The anchors' part in the check of a store: gather what they hold, and compare it."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from provevi.anchors import folder, receipts, settings, state, trust
from provevi.anchors.receipts import Receipt
from provevi.anchors.review import Review
from provevi.anchors.trust import Trust, Witness
from provevi.config import FolderAnchor, WitnessAnchor
from provevi.errors import ProveviError
from provevi.ledger.ledger import Ledger
from provevi.ledger.note import Cosigner, InvalidNote, Verifier, claimed_checkpoint
from provevi.ledger.verdict import Attestation, Verdict
from provevi.model.anchors import Sighting

RECEIPT = "an anchor, by its receipt in the store,"


class Checking:
    """An anchor that the verifier names must answer. One of the store's own need not."""

    def __init__(self, ledger: Ledger, verdict: Verdict, given: Trust) -> None:
        self._ledger, self._home, self._verdict = ledger, ledger.home, verdict
        own = Verifier.from_text(ledger.log().verifier_key)
        self._key = Verifier(own.name, (verdict.pinned or own).public_key)
        self._witnesses = {each.key: each for each in given.witnesses}
        self._authorities = list(given.authorities)
        self._tables = {
            w.key: WitnessAnchor(url=w.url, key=w.key.text) for w in given.witnesses if w.url
        }
        self._folders: dict[Path, bool] = {}  # Whether each is given.
        self._sightings: dict[Sighting, Receipt | None] = {}

    def attestations(
        self, folders: Sequence[Path], brought: Sequence[Receipt], offline: bool
    ) -> list[Attestation]:
        self._read_settings()
        self._folders |= dict.fromkeys(folders, True)
        self._read_store()
        for path, is_given in self._folders.items():
            self._read_folder(path, is_given)
        self._ask_witnesses(offline)
        review = Review(self._ledger, self._sightings)
        with suppress(OSError):  # A copy may be only for reading.
            review.remember()
        self._report(review)
        held = {each: found for each in review.held if (found := self._sightings.get(each))}
        keys = Trust(tuple(self._witnesses.values()), tuple(self._authorities))
        proved = trust.attest([*held.values(), *brought], keys, self._verdict)
        return [*self._furthest_in_folders(held), *proved]

    def _furthest_in_folders(self, held: dict[Sighting, Receipt]) -> Iterator[Attestation]:
        for path, is_given in self._folders.items():
            by = folder.title(path)
            found = sorted((each for each in held if each.by == by), key=lambda each: each.size)
            yield from {e.origin: Attestation("kept", held[e].note, by) for e in found}.values()
            if not found:
                self._lacks(f"{by} shows no checkpoint that this store continues", is_given)
            elif not is_given:
                self._verdict.not_established.append(trust.NOT_GIVEN)

    def _read_settings(self) -> None:
        try:
            anchors = settings.survey(self._home)
        except ProveviError as error:
            return self._lacks(f"the settings can't be read. {error}")
        for name, anchor in anchors.items():
            try:
                self._adopt(anchor)
            except ProveviError as error:
                self._lacks(f"the anchor {name} can't be used. {error}")
        return None

    def _adopt(self, anchor: settings.Anchor | str) -> None:
        if isinstance(anchor, str):
            raise ProveviError(anchor)
        if isinstance(table := anchor.table, FolderAnchor):
            self._folders[Path(anchor.where)] = False
        elif isinstance(table, WitnessAnchor):
            key = Cosigner.from_text(table.key)
            self._witnesses.setdefault(key, Witness(key, is_given=False))
            self._tables.setdefault(key, settings.with_credentials(self._home, anchor.name, table))
        else:
            found = trust.authority(settings.root(self._home, table))
            if all(found.roots != each.roots for each in self._authorities):
                self._authorities.append(found._replace(is_given=False))

    def _read_store(self) -> None:
        def damaged(path: Path) -> None:
            self._verdict.cannot_check(f"the receipt {path} can't be read")

        for receipt in receipts.kept(self._home, damaged):
            try:
                origin, size, _ = claimed_checkpoint(receipt.note)
                self._sightings[Sighting(RECEIPT, origin, size, receipt.note)] = receipt
            except InvalidNote as error:
                self._verdict.altered(f"a receipt is forged or damaged: {error}")
        for progress in state.all_progress(self._home):
            self._sightings |= dict.fromkeys(progress.sent.values())

    def _read_folder(self, path: Path, is_given: bool) -> None:
        try:
            part = path if is_given else folder.share(path, self._key)
            for each in folder.read(part, self._key, folder.title(path)):
                receipt = trust.receipt_in(each.note or "")
                self._sightings[replace(each, is_given=is_given)] = receipt
        except (ProveviError, OSError) as error:
            self._lacks(f"{folder.title(path)} can't be read. {error}", is_given)

    def _ask_witnesses(self, offline: bool) -> None:
        asked = {} if offline else self._tables
        for key, each in self._witnesses.items():
            if key not in asked:
                what = f"{each.title} wasn't asked for its latest checkpoint"
                self._lacks(what, is_needed=bool(each.url))
            elif each.is_given and not each.url:
                self._lacks(f"{each.title} was asked only at the address in the store's settings")
        if not asked:
            return
        origins = [log.origin for log in self._ledger.logs()]
        if (pinned := self._verdict.pinned) and pinned.name not in origins:
            origins.insert(0, pinned.name)  # The store may have dropped its later logs.
        with ThreadPoolExecutor() as pool:
            for found in pool.map(lambda key: list(self._latest(key, origins)), asked):
                self._sightings |= {each: trust.receipt_in(each.note or "") for each in found}

    def _latest(self, key: Cosigner, origins: list[str]) -> Iterator[Sighting]:
        from provevi.anchors import witness

        known, table = self._witnesses[key], self._tables[key]
        progress = state.progress(self._home, settings.Anchor("", table).id)
        for origin in origins:
            try:
                seen = witness.latest(table, Verifier(origin, self._key.public_key), known.title)
                yield replace(seen, place=progress.place_of(origin), is_given=known.is_given)
            except ProveviError as error:
                is_unknown = isinstance(error, witness.NotEnrolled)
                if is_unknown and origin != origins[-1]:
                    continue
                what = f"{known.title} didn't show its latest checkpoint. {error}"
                self._lacks(what, is_needed=known.url is not None)
                return

    def _report(self, review: Review) -> None:
        for alarm in review.alarms:
            what = alarm.what + ". See `provevi anchor list`" * (not alarm.sighting.is_given)
            if alarm.verdict == "altered":
                self._verdict.altered(what)
            else:
                self._verdict.cannot_check(what)
        self._verdict.not_established += review.remarks

    def _lacks(self, what: str, is_needed: bool = False) -> None:
        if is_needed:
            self._verdict.cannot_check(what.rstrip("."))
        else:
            self._verdict.not_established.append(f"That it wasn't rolled back: {what.rstrip('.')}.")
