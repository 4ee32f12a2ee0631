"""Which files each tool call read or changed, and which calls made a commit."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple

from provevi.database import AMONG, Connection, among
from provevi.database.interface import Word
from provevi.index import claims, locality
from provevi.index.aliases import load_aliases, resolve
from provevi.model import paths
from provevi.model.edits import Commit, Edit, Read

COMMITS = 0  # In place of a path's id.


class Touch(NamedTuple):
    activity: int
    path: str  # As it was recorded, so perhaps relative.
    changed: bool
    session: int
    project: str | None
    at_ms: int
    status: str | None


class Touches:
    """Those of one batch."""

    def __init__(self) -> None:
        from provevi.agents import edits

        self._actions = edits.actions
        self._paths: dict[str, int] = {}
        self._rows: set[tuple[int, bool, int]] = set()

    def note(self, activity: int, agent: str, tool: str, text: str) -> None:
        for action in self._actions(agent, tool, text):
            if isinstance(action, Commit):
                self._rows.add((COMMITS, True, activity))
                continue
            for path in (action.path, action.moved_to if isinstance(action, Edit) else None):
                if path and len(path) < paths.LONGEST and "\0" not in path:
                    path = paths.normal(path)
                    if path not in self._paths:
                        self._paths[path] = claims.identify("", path)
                    self._rows.add((self._paths[path], not isinstance(action, Read), activity))

    def save(self, db: Connection) -> None:
        db.executemany(
            "INSERT INTO paths (name, path, id) VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
            [(_name(path), path, key) for path, key in self._paths.items()],
        )
        db.executemany(
            "INSERT INTO touches (path, changed, activity) VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
            sorted(self._rows),
        )


def touching(db: Connection, path: str) -> set[int]:
    """Return the calls that read or changed a file, given its whole path or how that ends."""
    if path.startswith(("/", "~", "./", "../")):
        wanted = set(map(paths.normal, locality.spellings(db, path)))
    else:
        wanted = {paths.normal(path)}
    return {
        touch.activity
        for touch in named(db, wanted)
        for each in wanted
        if (whole := paths.joined(touch.project, touch.path)) == each
        or paths.ends_with(whole, each)
        # A shell keeps its folder from one call to the next, and that isn't recorded.
        or (paths.ends_with(each, touch.path) and paths.is_within(each, touch.project or "\0"))
    }


def named(db: Connection, files: Iterable[str], only_changes: bool = False) -> Iterator[Touch]:
    """Yield each use of a file with the base name of one of these, in any folder."""
    query = """
        SELECT activity, paths.path, changed FROM paths JOIN touches ON touches.path = paths.id
        WHERE name = ? AND changed >= ?
    """
    names = {_name(file) for file in files}
    return _placed(db, [row for name in names for row in db.execute(query, (name, only_changes))])


def commits(db: Connection) -> Iterator[Touch]:
    query = "SELECT activity, '', changed FROM touches WHERE path = ?"
    return _placed(db, list(db.execute(query, (COMMITS,))))


def changes_with(db: Connection, queries: Iterable[list[Word]], most: int) -> Iterator[Touch]:
    """Yield the latest calls that change a file or commit, and hold all words of a query."""
    proposed = []
    for words in queries:
        proposals, values = db.words.proposals([[[word] for word in words]])
        sql = f"""
            SELECT activity FROM ({proposals}) AS found JOIN texts ON id = proposed
            ORDER BY proposed DESC LIMIT {50 * most}
        """
        proposed.append([each for (each,) in db.execute(sql, values)])
    sql = f"SELECT activity FROM touches WHERE changed = 1 AND activity {AMONG}"
    changing = {each for (each,) in db.execute(sql, among(chain(*proposed)))}
    kept = (islice(filter(changing.__contains__, found), most) for found in proposed)
    rows = [(each, "", True) for each in chain(*kept)]
    return _placed(db, rows)


def _placed(db: Connection, rows: list[tuple[int, str, bool]]) -> Iterator[Touch]:
    aliases = load_aliases(db, {row[0] for row in rows})
    uses = {(resolve(aliases, activity), path, changed) for activity, path, changed in rows}
    query = f"""
        SELECT activities.id, session, project, at_ms, status
        FROM activities JOIN sessions ON sessions.id = session
        WHERE kind IS NOT NULL AND activities.id {AMONG}
    """
    found = {row[0]: row[1:] for row in db.execute(query, among({use[0] for use in uses}))}
    for activity, path, changed in sorted(uses):
        if activity in found:
            session, project, at_ms, status = found[activity]
            project = project and paths.normal(project)
            yield Touch(activity, path, changed, session, project, at_ms, status)


def _name(path: str) -> int:
    return claims.identify("", path.rpartition("/")[2]) >> 32
