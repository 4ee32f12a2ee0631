"""Rows that stand in for the small files of a store's folder. Each change is committed at once."""

import os
from contextlib import AbstractContextManager
from typing import Self

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from provevi.database.postgres.session import Session
from provevi.errors import ProveviError

TABLE = "CREATE TABLE notes (name TEXT PRIMARY KEY, data BLOB NOT NULL)"
NONCE_BYTES = 12


class Note:
    def __init__(self, db: Session, name: str) -> None:
        self._db, self.name = db, name

    def __str__(self) -> str:
        return f"{self.name} in the schema {self._db.name}"

    def __truediv__(self, name: str) -> Self:
        return type(self)(self._db, f"{self.name}/{name}")

    def exists(self) -> bool:
        return self._read() is not None

    def read_bytes(self) -> bytes:
        if (data := self._read()) is None:
            raise FileNotFoundError(str(self))
        return data

    def write(self, data: bytes, *, replace: bool) -> None:
        self._put(data, "UPDATE SET data = excluded.data" if replace else "NOTHING")

    def append(self, data: bytes) -> None:
        self._put(data, "UPDATE SET data = notes.data || excluded.data")

    def touch(self, mode: int = 0) -> None:
        self._put(b"", "NOTHING")

    def mkdir(self, mode: int, *, exist_ok: bool) -> None:
        self.touch()

    def unlink(self) -> None:
        self._db.execute("DELETE FROM notes WHERE name = ?", (self.name,))

    def holding(self, seconds: float) -> AbstractContextManager[int | None]:
        return self._db.turn(self.name, seconds)

    def _read(self) -> bytes | None:
        query = "SELECT data FROM notes WHERE name = ?"
        found: bytes | None = self._db.execute(query, (self.name,)).get
        return found

    def _put(self, data: bytes, otherwise: str) -> None:
        query = f"INSERT INTO notes VALUES (?, ?) ON CONFLICT (name) DO {otherwise}"
        self._db.execute(query, (self.name, data))


class Key(Note):
    """It is wrapped with the replicas' key, for this store and purpose. It never changes."""

    def __init__(self, db: Session, name: str, wrapping: bytes) -> None:
        super().__init__(db, name)
        self._cipher, self._purpose = AESGCM(wrapping), f"{db.name} {name}".encode()
        self._plain: bytes | None = None

    def _read(self) -> bytes | None:
        if self._plain is None and (data := super()._read()) is not None:
            nonce, wrapped = data[:NONCE_BYTES], data[NONCE_BYTES:]
            try:
                self._plain = self._cipher.decrypt(nonce, wrapped, self._purpose)
            except (InvalidTag, ValueError):
                raise ProveviError(
                    f"The hub's key doesn't open {self}. Give the PROVEVI_HUB_KEY that made it."
                ) from None
        return self._plain

    def unlink(self) -> None:
        super().unlink()
        self._plain = None

    def _put(self, data: bytes, otherwise: str) -> None:
        nonce = os.urandom(NONCE_BYTES)
        super()._put(nonce + self._cipher.encrypt(nonce, data, self._purpose), otherwise)
        self._plain = None
