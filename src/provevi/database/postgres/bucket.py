"""Full blocks, as objects in an S3 bucket."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import TYPE_CHECKING

from obstore.exceptions import BaseError
from obstore.store import S3Store

from provevi.database.interface import PATIENCE_MS
from provevi.database.postgres.session import Session
from provevi.errors import Unavailable, WrongCall

if TYPE_CHECKING:
    from obstore.store import S3Config

SIGN = "here"  # An object that each store has. Without it, this isn't the store's bucket.
POINTER = b"@"  # No zstd frame starts so.


class Bucket:
    """The credentials are always given, so the client looks for none by itself."""

    def __init__(
        self,
        name: str,
        *,
        access_key: str,
        secret_key: str,
        session_token: str | None = None,
        prefix: str = "",
        endpoint: str | None = None,
        region: str = "us-east-1",
        seconds: float = 15,
    ) -> None:
        if not (access_key and secret_key):
            raise WrongCall("The bucket needs an access key and a secret key.")
        self.name, patience = name, timedelta(seconds=seconds)
        config: S3Config = {"endpoint": endpoint} if endpoint else {}
        if session_token:
            config["session_token"] = session_token
        self._client = S3Store(
            name,
            prefix=prefix or None,
            config=config,
            access_key_id=access_key,
            secret_access_key=secret_key,
            region=region,
            client_options={"allow_http": True, "timeout": patience},
            retry_config={"max_retries": 2, "retry_timeout": patience},
        )

    def put(self, key: str, data: bytes) -> None:
        with self._explained():  # In one part, as an abandoned part couldn't be swept.
            self._client.put(key, data, use_multipart=False)

    def get(self, key: str) -> bytes | None:
        with self._explained(), suppress(FileNotFoundError):
            return bytes(self._client.get(key).bytes())
        return None

    def check(self, folder: str) -> None:
        if self.get(f"{folder}/{SIGN}") is None:
            raise Unavailable(
                f"The bucket {self.name} is unavailable: it lacks {folder}/{SIGN}, "
                "so it isn't this store's. Check its name, prefix and address."
            )

    def sizes(self, folder: str) -> dict[str, int]:
        with self._explained():
            return {
                each["path"]: each["size"] for page in self._client.list(folder) for each in page
            }

    def delete(self, key: str) -> None:
        with self._explained(), suppress(FileNotFoundError):
            self._client.delete(key)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (BaseError, OSError) as error:
            cause = str(error).partition("\n")[0][:300]
            message = f"The bucket {self.name} is unavailable: {cause}. Try again."
            raise Unavailable(message) from error


class BucketShelf:
    """An object is written before its row, and its name is never used again."""

    def __init__(
        self,
        bucket: Bucket,
        folder: Callable[[], str],
        db: Session,
        check_deleting: Callable[[], None],
    ) -> None:
        self._bucket, self._folder, self._db = bucket, folder, db
        self._check_deleting, self._is_checked = check_deleting, False

    def put(self, data: bytes) -> bytes:
        if not self._is_checked:
            self._check()
        kept = POINTER + os.urandom(16)
        self._bucket.put(self._key(kept), data)
        return kept

    def get(self, block: int, kept: bytes) -> bytes | None:
        if not kept.startswith(POINTER):
            return kept
        if (data := self._bucket.get(self._key(kept))) is None:
            self._check()
            if not self._db.twin().execute("SELECT 1 FROM blocks WHERE id = ?", (block,)).get:
                raise Unavailable("Entries were erased while they were being read. Try again.")
        return data

    def sweep(self) -> int:
        self._check()
        found = self._bucket.sizes(self._folder()).keys() - {f"{self._folder()}/{SIGN}"}
        with self._db.writing(PATIENCE_MS):  # Whoever put one of those has ended by now.
            rows = self._db.stream("SELECT data FROM blocks WHERE NOT loose")
            found.difference_update(self._key(kept) for (kept,) in rows)
        if found:
            self._check_deleting()
        for key in found:
            self._bucket.delete(key)
        return len(found)

    def _key(self, kept: bytes) -> str:
        return f"{self._folder()}/{kept[1:].hex()}"

    def _check(self) -> None:
        self._bucket.check(self._folder())
        self._is_checked = True
