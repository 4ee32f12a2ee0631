"""Check a bundle, with no store and no network. Only what a hash fixes is believed."""

import re
from collections.abc import Callable
from contextlib import suppress
from itertools import count, takewhile
from pathlib import Path

import msgspec

from provevi.anchors import acceptance
from provevi.anchors.receipts import Receipt
from provevi.bundles import archive, layout
from provevi.bundles.anchoring import Outside, judge
from provevi.bundles.archive import Archive
from provevi.bundles.layout import Format, Malformed, Manifest, Unsupported
from provevi.bundles.walking import Sink, Walk
from provevi.ledger import merkle
from provevi.ledger.note import InvalidNote, Proof, Verifier, claimed_checkpoint
from provevi.ledger.verdict import Verdict
from provevi.limits import BUNDLE_ANCHORS, BUNDLE_LOGS, MIB
from provevi.model import wording
from provevi.model.bundles import BundleVerification, ChainEnd

NAMES_SHOWN = 5

Pair = tuple[str, str]


def verify(
    path: Path, key: Verifier | None, outside: Outside, sink: Sink | None = None
) -> BundleVerification:
    """`sink` gets the entries as they pass. They count for nothing unless the answer is ok."""
    check = _Check(verdict := Verdict(key))
    try:
        with archive.opened(path) as opened:
            check.run(opened, outside, sink)
    except Unsupported as error:
        verdict.cannot_check(f"the file {error}")
    except Malformed as error:
        verdict.altered(f"the bundle {error}")
    except InvalidNote as error:
        verdict.altered(f"a key, checkpoint or proof in the bundle is damaged: {error}")
    return check.conclude()


class _Check:
    def __init__(self, verdict: Verdict) -> None:
        self._verdict, self._walk = verdict, Walk(verdict)
        self._manifest = Manifest(layout.FORMAT, None, None, {})

    def run(self, bundle: Archive, outside: Outside, sink: Sink | None) -> None:
        verdict, walk = self._verdict, self._walk
        logs = _numbered(bundle, layout.log_members, BUNDLE_LOGS) or [layout.log_members(0)]
        keys = [_key(bundle.text(key)) for key, _ in logs]
        verdict.key = keys[-1].text
        if len({key.public_key for key in keys}) > 1 or len(set(keys)) < len(keys):
            raise Malformed("has logs that aren't those of one store")
        self._open_manifest(bundle, keys[-1])
        notes = [bundle.text(checkpoint) for _, checkpoint in logs]
        for note, key in zip(notes, keys, strict=True):
            if claimed_checkpoint(note).origin != key.name:
                raise Malformed("has a checkpoint that is another log's")
            verdict.open(note, key, "the bundle's checkpoint")
        anchors = _numbered(bundle, layout.anchor_members, BUNDLE_ANCHORS)
        receipts = [_receipt(bundle, *names) for names in anchors]
        outside = outside.read(verdict, verdict.pinned or keys[-1])
        claims = [each.note for each in receipts]
        claims += [each.note for each in (*outside.kept, *outside.sighted)]
        walk.run(bundle, list(map(claimed_checkpoint, notes)), claims, sink)
        proofs = self._check_proofs(bundle, notes)
        known = {name for names in (*logs, *anchors) for name in names}
        known |= {layout.README, layout.MANIFEST, layout.SIGNATURE, layout.ENTRIES, layout.BODIES}
        for name in sorted(bundle.names - known - proofs):
            verdict.altered(f"{name} belongs to nothing in the bundle")
        if not verdict.problems:
            judge(verdict, walk, keys[-1], receipts, outside)

    def conclude(self) -> BundleVerification:
        verdict, walk, manifest = self._verdict, self._walk, self._manifest
        through = max((seq for _, _, seq in walk.ends.values()), default=None)
        states = (
            f"{walk.present:,} present, {verdict.withheld:,} withheld, {verdict.erased:,} erased"
        )
        verdict.established += [f"Bodies: {states}, none missing.", *walk.reasons]
        self._judge_name()
        self._judge_logs()
        verdict.not_established.insert(
            0,
            f"That this is all of it. It holds {wording.count(len(walk.ends), 'chain')}, through "
            f"entry {through}. The sender may have left out a whole chain, or the end of one, "
            "with any later erasure.",
        )
        return BundleVerification(
            **msgspec.structs.asdict(verdict.conclude()),
            present=walk.present,
            missing=walk.missing,
            through=through,
            agent=manifest.agent,
            session=manifest.session,
            chains=[
                ChainEnd(key.hex(), length, seq) for key, (length, _, seq) in walk.ends.items()
            ],
        )

    def _open_manifest(self, bundle: Archive, key: Verifier) -> None:
        """The signature keeps others from changing a byte. It doesn't make the sender honest."""
        verdict, data = self._verdict, bundle.read(layout.MANIFEST, MIB)
        note, pinned = bundle.text(layout.SIGNATURE), verdict.pinned
        try:
            text = Verifier(key.name, (pinned or key).public_key).open_text(note)
        except InvalidNote as error:
            under = " with the key that you gave" if pinned else ""
            raise Malformed(f"can't be trusted{under}: {error}") from error
        if pinned and pinned.public_key != key.public_key:
            raise Malformed("has logs of another key than the one that you gave")
        if text != layout.signed_text(data) or note.count("\n") != 4:
            raise Malformed("has a manifest that isn't the one that was signed")
        try:
            if (found := msgspec.json.decode(data, type=Format).format) != layout.FORMAT:
                raise Unsupported(f"is a bundle of a later format, {found}. Upgrade provevi")
            manifest = msgspec.json.decode(data, type=Manifest)
        except (msgspec.DecodeError, ValueError, RecursionError):
            raise Malformed("has a manifest that can't be read") from None
        if msgspec.json.encode(manifest) != data:  # With a name twice, readers would differ.
            raise Malformed("has a manifest that can be read in two ways")
        self._manifest = manifest
        unlisted = {layout.MANIFEST, layout.SIGNATURE}
        listed = {name for name in bundle.names - unlisted if not name.startswith("proofs/")}
        for name in sorted(listed | manifest.files.keys() | {layout.README}):
            if name not in listed:
                verdict.altered(f"{name[:80]!a} has been taken out of the bundle")
            elif manifest.files.get(name) != bundle.digest(name):
                verdict.altered(f"{name} isn't a file that the sender signed")

    def _check_proofs(self, bundle: Archive, notes: list[str]) -> set[str]:
        """The walk has proved as much, but other software goes by these files."""
        seen = set[str]()
        for chain, (_, leaf, seq) in self._walk.ends.items():
            seen.update(names := layout.proof_members(chain))
            number, index = self._walk.place(seq)
            _, size, root = self._walk.logs[number]
            if not bundle.names >= set(names):
                self._verdict.altered("it ends a chain, and has no proof", seq)
                continue
            with suppress(InvalidNote):
                proof = Proof.from_text(bundle.text(names[0]))
                if (
                    (proof.leaf_index, proof.note) == (index, notes[number])
                    and merkle.leaf_hash(bundle.read(names[1])) == leaf
                    and merkle.check_inclusion(leaf, index, size, proof.hashes, root)
                ):
                    continue
            self._verdict.altered("it ends a chain, but isn't what that chain's proof proves", seq)
        return seen

    def _judge_logs(self) -> None:
        verdict, walk = self._verdict, self._walk
        for log in walk.logs:
            if end := walk.ends.get(acceptance.source_of(log.origin)):
                verdict.not_established.append(acceptance.remark(log.origin, end[2]))
        if lacking := verdict.pinned_log_beyond(log.origin for log in walk.logs):
            verdict.not_established.append(
                f"That it is of the store's latest log: {lacking}, which the bundle lacks."
            )

    def _judge_name(self) -> None:
        verdict, manifest, named = self._verdict, self._manifest, self._walk.sessions
        claimed = manifest.agent or "", manifest.session or ""
        if claimed in named:
            verdict.established.append(f"Its bodies are records of the session {_name(claimed)}.")
        elif manifest.session is None:
            verdict.not_established.append("Which session it is, or that it is only one.")
        else:
            verdict.not_established.append(
                f"That it is the session {_name(claimed)}: only the sender says so."
            )
        if others := sorted(named - {claimed}):
            shown = ", ".join(map(_name, others[:NAMES_SHOWN])) + ", …" * (
                len(others) > NAMES_SHOWN
            )
            verdict.not_established.append(
                f"That the bodies which name {shown} are a part of it, as a subagent's would be. "
                "`provevi show` reads them, and says so if they aren't."
            )


def _numbered(bundle: Archive, members: Callable[[int], Pair], most: int) -> list[Pair]:
    found = list(takewhile(lambda names: names[0] in bundle.names, map(members, count())))
    if len(found) > most:
        raise Malformed(f"has more than {most:,} {found[0][0].partition('/')[0]}")
    return found


def _key(text: str) -> Verifier:
    if not re.fullmatch(r"[!-~]{1,300}\n", text):
        raise InvalidNote("it isn't a verifier key")
    return Verifier.from_text(text)


def _receipt(bundle: Archive, checkpoint: str, token: str) -> Receipt:
    note = bundle.text(checkpoint)
    if token in bundle.names:
        return Receipt("timestamped", note, bundle.read(token))
    return Receipt("witnessed", note)


def _name(session: tuple[str, str]) -> str:
    agent, name = (repr(wording.mark_invisible(each[:100]))[1:-1] for each in session)
    return f"{name} ({agent})"
