"""Members and their credentials. Nothing is cached, so a change holds from the next request on."""

import hashlib
import re
import secrets
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any, get_args

from provevi import clock, limits
from provevi.database import Connection
from provevi.errors import NotFound, WrongCall
from provevi.hub import accesses
from provevi.hub.registry import Registry
from provevi.model.hub import OPERATOR, Credential, Issued, Member, Permission

NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._@-]{0,63}")
FIRST_ADMIN = "hub-admin"
COOKIE_SECONDS = 7 * 86_400
PREFIXES: dict[Credential, str] = {"token": "pvm_", "otlp": "pvo_", "cookie": "pvc_"}

_COLUMNS = "id, name, permissions, added_ms, revoked_ms"
_END_OLD_COOKIES = """
    DELETE FROM credentials WHERE expires_ms <= :now OR member = :member AND expires_ms <= (
        SELECT expires_ms FROM credentials WHERE member = :member AND kind = 'cookie'
        ORDER BY expires_ms DESC LIMIT 1 OFFSET :kept
    )
"""


class Members:
    """`by` is who makes a change. It is noted in the member's log."""

    def __init__(self, registry: Registry) -> None:
        self._registry = registry

    def all(self) -> list[Member]:
        """By name. Revoked members are among them, as their record stays."""
        with self._registry.reading() as db:
            return list(map(_member, db.execute(f"SELECT {_COLUMNS} FROM members ORDER BY folded")))

    def named(self, name: str) -> Member:
        with self._registry.reading() as db:
            return _named(db, name)

    def holder(self, secret: str) -> tuple[Member, Credential] | None:
        query = f"""
            SELECT {_COLUMNS}, kind FROM credentials JOIN members ON members.id = member
            WHERE hash = ? AND (expires_ms IS NULL OR expires_ms > ?)
        """
        with self._registry.reading() as db:
            row = db.execute(query, (_hash(secret), clock.now_ms())).get
        return (_member(row), row[-1]) if row else None

    def add(self, name: str, permissions: Iterable[str] = (), by: str = OPERATOR) -> Issued:
        with self._registry.writing() as db:
            return _add(db, name, _checked(permissions), by)

    def add_first_admin(self) -> Issued | None:
        with self._registry.writing() as db:
            is_empty = not db.execute("SELECT count(*) FROM members").get
            return _add(db, FIRST_ADMIN, "admin", OPERATOR) if is_empty else None

    def permit(self, name: str, permissions: Iterable[str], by: str = OPERATOR) -> Member:
        given = _checked(permissions)
        with self._registry.writing() as db:
            member = _current(db, name)
            db.execute("UPDATE members SET permissions = ? WHERE id = ?", (given, member.id))
            accesses.put(db, [member], by, "manage", f"set the permissions to: {given or 'none'}")
            return _named(db, name)

    def rotate(self, name: str, by: str = OPERATOR, *, otlp_only: bool = False) -> Issued:
        with self._registry.writing() as db:
            member = _current(db, name)
            only = "AND kind = 'otlp'" if otlp_only else ""
            db.execute(f"DELETE FROM credentials WHERE member = ? {only}", (member.id,))
            what = "replaced the OTLP token" if otlp_only else "replaced the tokens"
            accesses.put(db, [member], by, "manage", what)
            token = None if otlp_only else _issue(db, member, "token")
            return Issued(member, token, _issue(db, member, "otlp"))

    def revoke(self, name: str, by: str = OPERATOR) -> Member:
        with self._registry.writing() as db:
            if not (member := _named(db, name)).revoked_at:
                change = "UPDATE members SET revoked_ms = ?, permissions = '' WHERE id = ?"
                db.execute(change, (clock.now_ms(), member.id))
                db.execute("DELETE FROM credentials WHERE member = ?", (member.id,))
                accesses.put(db, [member], by, "manage", "revoked the membership")
            return _named(db, name)

    def sign_in(self, token: str) -> str | None:
        """Return a cookie's value, if this is a member's full token."""
        if not self.holder(token):  # A guess takes no lock.
            return None
        with self._registry.writing() as db:
            # Again under the lock, so that no cookie outlives a rotation.
            if not (found := self.holder(token)) or found[1] != "token":
                return None
            now_ms = clock.now_ms()
            db.execute(
                _END_OLD_COOKIES,
                {"now": now_ms, "member": found[0].id, "kept": limits.MEMBER_SIGN_INS - 1},
            )
            return _issue(db, found[0], "cookie", now_ms + COOKIE_SECONDS * 1000)

    def sign_out(self, cookie: str) -> None:
        with self._registry.writing() as db:
            query = "DELETE FROM credentials WHERE hash = ? AND kind = 'cookie'"
            db.execute(query, (_hash(cookie),))


def _add(db: Connection, name: str, permissions: str, by: str) -> Issued:
    if not NAME.fullmatch(name):
        raise WrongCall(
            "A member's name has up to 64 ASCII letters, digits and the signs . _ @ -, "
            "and starts with a letter or a digit."
        )
    if taken := db.execute("SELECT name FROM members WHERE folded = ?", (name.lower(),)).get:
        raise WrongCall(f"{taken} is or was a member, and keeps that name. Choose another.")
    # By the clock, so that an older registry, once restored, can't give out a store's id again.
    now_ms, last = clock.now_ms(), db.execute("SELECT coalesce(max(id), 0) FROM members").get
    db.execute(
        "INSERT INTO members (id, name, folded, permissions, added_ms) VALUES (?, ?, ?, ?, ?)",
        (max(now_ms, last + 1), name, name.lower(), permissions, now_ms),
    )
    member = _named(db, name)
    accesses.put(db, [member], by, "manage", f"added, with permissions: {permissions or 'none'}")
    return Issued(member, _issue(db, member, "token"), _issue(db, member, "otlp"))


def _named(db: Connection, name: str) -> Member:
    query = f"SELECT {_COLUMNS} FROM members WHERE folded = ? AND name = ?"
    if not (row := NAME.fullmatch(name) and db.execute(query, (name.lower(), name)).get):
        raise NotFound(f"The hub has no member {name[:64]!r}.")
    return _member(row)


def _current(db: Connection, name: str) -> Member:
    if (member := _named(db, name)).revoked_at:
        raise WrongCall(f"{name} has been revoked, for good. Add a member under another name.")
    return member


def _issue(db: Connection, member: Member, kind: Credential, expires_ms: int | None = None) -> str:
    secret = PREFIXES[kind] + secrets.token_hex(32)
    db.execute(
        "INSERT INTO credentials (hash, member, kind, expires_ms) VALUES (?, ?, ?, ?)",
        (_hash(secret), member.id, kind, expires_ms),
    )
    return secret


def _hash(secret: str) -> bytes:
    """256 random bits need no slow hash."""
    return hashlib.sha256(secret.encode(errors="replace")).digest()


def _checked(permissions: Iterable[str]) -> str:
    given, known = sorted(set(permissions)), get_args(Permission)
    if unknown := [each for each in given if each not in known]:
        raise WrongCall(f"A permission is {' or '.join(known)}, not {unknown[0][:64]!r}.")
    return " ".join(given)


def _member(row: tuple[Any, ...]) -> Member:
    added, revoked = (ms and datetime.fromtimestamp(ms / 1000, UTC) for ms in row[3:5])
    return Member(row[0], row[1], tuple(row[2].split()), added, revoked)
