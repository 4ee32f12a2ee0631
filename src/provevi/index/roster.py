"""What the list of sessions asks beyond their totals."""

from provevi.database import Connection


def agents_and_projects(db: Connection) -> list[tuple[str, str | None]]:
    return list(db.execute("SELECT DISTINCT agent, project FROM sessions WHERE visible"))


def models(db: Connection) -> list[str]:
    query = "SELECT DISTINCT model FROM rollups WHERE model IS NOT NULL AND model_calls > 0"
    return sorted(model for (model,) in db.execute(query))


def changed_since(db: Connection, entry: int, limit: int) -> list[str]:
    query = """
        SELECT name FROM sessions
        WHERE id IN (SELECT session FROM changes WHERE entry >= ?) ORDER BY name LIMIT ?
    """
    return [name for (name,) in db.execute(query, (entry, limit))]
