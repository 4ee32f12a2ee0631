"""The members of a bundle and their bytes, as docs/reference/format.md gives them."""

import re
from base64 import b64decode, b64encode
from hashlib import sha256
from typing import Literal, NamedTuple

from msgspec import Struct

from provevi.errors import ProveviError
from provevi.limits import EXPANSION, FREE_BYTES

FORMAT = 1
README, MANIFEST, SIGNATURE = "README.txt", "manifest.json", "manifest.sig"
ENTRIES, BODIES = "entries.txt", "bodies.zst"

_NUMBER = "(?:0|[1-9][0-9]{0,17})"
_MEMBER = re.compile(
    "|".join(map(re.escape, (README, MANIFEST, SIGNATURE, ENTRIES, BODIES)))
    + rf"|logs/{_NUMBER}\.(key|checkpoint)|anchors/{_NUMBER}\.(checkpoint|tsr)"
    + r"|proofs/[0-9a-f]{32}\.(tlog-proof|header)"
)
FOLDERS = ("logs/", "anchors/", "proofs/")

LINE_BYTES = 90_000  # The longest header, in base64.
_LINE = re.compile(
    rf"(?:subtree ({_NUMBER}) (\S{{44}})"
    rf"|entry ({_NUMBER}) (\S+) (?:(withheld|erased)|present ({_NUMBER})))\n".encode()
)

State = Literal["present", "withheld", "erased"]


class Malformed(ProveviError):
    """No provevi wrote these bytes. The message goes on from a subject such as "the bundle"."""


class Unsupported(Malformed):
    """It may be another kind of file, or a later provevi's."""


class Format(Struct):
    format: int


class Manifest(Format, forbid_unknown_fields=True):
    agent: str | None
    session: str | None
    files: dict[str, str]  # The SHA-256 of each member but itself, its signature and the proofs.


class Subtree(NamedTuple):
    """Stands for a run of entries that the bundle leaves out."""

    size: int
    root: bytes

    @property
    def line(self) -> bytes:
        return b"subtree %d %s\n" % (self.size, b64encode(self.root))


class Listed(NamedTuple):
    seq: int
    header: bytes
    state: State
    size: int = 0  # Of its body, if that is present.

    @property
    def line(self) -> bytes:
        state = f"present {self.size}" if self.state == "present" else self.state
        return b"entry %d %s %s\n" % (self.seq, b64encode(self.header), state.encode())


def read_line(line: bytes) -> Subtree | Listed | None:
    """Return None unless the line is spelled exactly as it would be written."""
    if not (match := _LINE.fullmatch(line)):
        return None
    size, root, seq, header, absent, length = match.groups()
    state: State = "withheld" if absent == b"withheld" else "erased" if absent else "present"
    try:
        found = (
            Subtree(int(size), b64decode(root))
            if root
            else Listed(int(seq), b64decode(header), state, int(length or 0))
        )
    except ValueError:
        return None
    return found if found.line == line else None


def is_member(name: str) -> bool:
    return bool(_MEMBER.fullmatch(name))


def log_members(number: int) -> tuple[str, str]:
    return f"logs/{number}.key", f"logs/{number}.checkpoint"


def anchor_members(number: int) -> tuple[str, str]:
    return f"anchors/{number}.checkpoint", f"anchors/{number}.tsr"


def proof_members(chain: bytes) -> tuple[str, str]:
    return f"proofs/{chain.hex()}.tlog-proof", f"proofs/{chain.hex()}.header"


def signed_text(manifest: bytes) -> str:
    """With two lines it can't be taken for a checkpoint, which the same key signs."""
    return f"provevi/bundle/v1\n{sha256(manifest).hexdigest()}\n"


def least_packed_bytes(plain_bytes: int) -> int:
    """Return the room that bodies must take up, so that a small file can't ask for much work."""
    return max(0, plain_bytes - FREE_BYTES) // EXPANSION


FOR_THE_RECIPIENT = """\
This is the record of a session of an AI agent, made by provevi. It can be checked with no
network, and with no access to the machine that it came from.

    provevi verify FILE.zip --key KEY     Check it.
    provevi show FILE.zip --full          Check it, and read the session.
    provevi export FILE.zip --format otlp-json

Get KEY from the sender by another route, or from before the session. The key in this file
shows only that the file agrees with itself. Whoever has the sender's key can rewrite the record,
unless you check it against a checkpoint that you kept (--against), a witness (--witness) or a
timestamp authority (--tsa-root).

No bundle can show that the session ended where the bundle does, or that no part was left out.
Believe what the check prints, and nothing else that a file in here says, this one included.

    entries.txt   Each entry's header, and whether its body is present, withheld or erased
    bodies.zst    The bodies, each after its salt
    proofs/       For each chain of entries, its last header and a C2SP tlog-proof of that
    logs/         The verifier key and the signed checkpoint
    anchors/      Cosigned checkpoints and RFC 3161 timestamps, if there are any
    manifest.*    The hashes of these files, signed

provevi's docs/reference/format.md has the format, for a verifier of your own.
"""
