"""A hub's folder: its registry, and one ordinary store for each member."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Self

from provevi.errors import WrongCall
from provevi.home import Home, random_key
from provevi.hub import accesses, presence
from provevi.hub.members import Members
from provevi.hub.moving import marks
from provevi.hub.registry import Registry, local
from provevi.hub.settings import Settings
from provevi.hub.stores import MemberStore, Pool
from provevi.hub.telling import Teller
from provevi.index.memory.memory import Memory
from provevi.model.hub import Accesses, Member

if TYPE_CHECKING:
    from provevi.database.postgres import Cluster
    from provevi.database.postgres.cluster import StoredHome

REGISTRY = "hub.db"
SERVING_LOCK = "serving.lock"


def default_folder() -> Path:
    return Home.find().path / "hub"


def folder_of(folder: Path, member: Member) -> Path:
    return folder / "members" / str(member.id)


class Hub:
    """For any number of threads, and of processes that each have their own.

    Unless it `waits`, a query leaves out the batch that a worker is indexing just then, and raises
    `Indexing` if there is much more. With a `cluster`, the folder needn't exist.
    """

    def __init__(
        self,
        folder: Path,
        *,
        waits: bool = True,
        cluster: "Cluster | None" = None,
        is_moving: bool = False,
    ) -> None:
        # It has the hub's own locks and notes, and no ledger.
        self._common = cluster.home("common", folder) if cluster else None
        self.home = self._common or Home(folder)
        if cluster:
            random_key(self.home.note("check.key"))  # It raises if the cluster's key is another.
        else:
            for each in (folder.parent, folder, folder / "members"):
                each.mkdir(mode=0o700, parents=True, exist_ok=True)
            folder.chmod(0o700)  # The user may have made the folder, to put a config in it.
        if not is_moving:
            marks.check_absent(self.home)
        self.folder, self.settings = folder, Settings(self.home)
        self.cluster = cluster
        connect = (
            cluster.database("registry").twin if cluster else partial(local, folder / REGISTRY)
        )
        self.registry = Registry(connect, presence.TABLES)
        self.members = Members(self.registry)
        self._pool, self._waits = Pool(), waits
        self.behind = set[int]()  # The members whose index this process has found far behind.
        self._teller = Teller(cluster.notify) if cluster else None
        self._stored = set[int]()
        self.memory = Memory()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        if self._teller:
            self._teller.close()
        self._pool.close()
        self.registry.close()

    def store(self, member: Member) -> AbstractContextManager[MemberStore]:
        """Lend the member's store. This neither checks a permission nor records a read."""
        reports = partial(presence.states, self, member)
        ask = partial(self.behind.add, member.id)
        return self._pool.lend(
            member.id,
            lambda: MemberStore(self.home_of(member), self.settings, reports, self._waits, ask),
        )

    def with_stores(self, members: Sequence[Member]) -> list[Member]:
        """The others have no record yet. A cluster takes too long to make theirs for a question."""
        if not self.cluster:
            return list(members)
        unknown = (each.id for each in members if each.id not in self._stored)
        self._stored.update(each for each in unknown if self.cluster.has(f"member_{each}"))
        return [member for member in members if member.id in self._stored]

    def home_of(self, member: Member) -> Home:
        folder = folder_of(self.folder, member)
        if not self.cluster:
            return Home(folder)
        return self.cluster.home(f"member_{member.id}", folder, beside=self._common)

    def bucket_owner(self) -> "StoredHome":
        if not self._common:
            raise WrongCall("This hub has no bucket. Use `provevi hub backup` and `restore`.")
        return self._common

    def check(self) -> None:
        """Raise unless this process is fit to serve, and like every other replica."""
        self.settings.check()
        if self._common:
            self._common.check_bucket()

    @cached_property
    def tag(self) -> str | None:
        """What replicas have in common, and other hubs don't."""
        return hashlib.sha256(self.cluster.key + b"tag").hexdigest()[:12] if self.cluster else None

    def tell(self, member: Member, cursor: str) -> None:
        """Let every replica know how far the member's index is."""
        if self._teller:
            self._teller.tell(member.id, cursor)

    def listening(
        self, moved: Callable[[int, str], None], missed: Callable[[], None]
    ) -> AbstractContextManager[None]:
        """Hear what any replica tells, on another thread. After a gap, `missed` is called."""

        def heard(news: str) -> None:
            for line in news.splitlines():
                member, _, cursor = line.partition(" ")
                moved(int(member), cursor)

        return self.cluster.listening(heard, missed) if self.cluster else nullcontext()

    def record_read(self, reader: Member, members: Iterable[Member], what: str) -> None:
        """Call it before anything is served. It raises if the read can't be put on disk."""
        accesses.note_read(self.registry, reader, members, what)

    def accesses(self, member: Member, limit: int = 200, start: int = 0) -> Accesses:
        with self.store(member) as store:
            return accesses.latest(self.registry, member, store, limit, start)
