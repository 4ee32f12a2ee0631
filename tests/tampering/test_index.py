import random

import pytest

from provevi.api import importing
from provevi.api.verifying import verifying
from provevi.index import claims
from tests import feed
from tests.transcripts import Transcript

TABLES = ("activities", "aliases", "changes", "holders", "rollups", "session_sources", "sessions")
TABLES += ("sources", "telemetry", "texts", "tool_rollups")


def deep(store):
    return verifying.verify(store, deep=True)


def test_an_honest_index_agrees_in_any_process(store, cli, tmp_path):
    assert "agrees with the ledger" in cli("verify", "--deep").stdout
    feed.files(store, tmp_path, Transcript("later").turn())
    assert deep(store).problems == []


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize("change", ["edit", "delete"])
def test_a_changed_row_is_found_and_reindex_mends_it(store, table, change):
    db, rng = store.index.db, random.Random(table + change)
    columns = [name for (name,) in db.execute("SELECT name FROM pragma_table_info(?)", (table,))]
    row = rng.choice(db.execute(f"SELECT * FROM {table}").fetchall())
    where = " AND ".join(f"{name} IS ?" for name in columns)
    if change == "delete":
        db.execute(f"DELETE FROM {table} WHERE {where}", row)
    else:
        name = rng.choice(columns)
        db.execute(f"UPDATE {table} SET {name} = 123456 WHERE {where}", row)
    assert verifying.verify(store).ok
    assert f"`{table}`" in deep(store).problems[0].what
    importing.reindex(store)
    assert deep(store).ok


def test_a_forged_activity_is_named_by_its_entry(store):
    db = store.index.db
    query = "SELECT id, claims FROM activities WHERE tool_calls ORDER BY id DESC LIMIT 1"
    activity, saved = db.execute(query).get
    found = claims.decode(saved)
    found[0].fact.status = "denied"
    db.execute("UPDATE activities SET claims = ? WHERE id = ?", (claims.to_saved(found), activity))
    assert [problem.seq for problem in deep(store).problems] == found[0].entries[:1]


@pytest.mark.parametrize(
    "change",
    [
        "INSERT INTO words (words) VALUES ('delete-all')",
        "INSERT INTO words (rowid, text) VALUES (9999, 'planted')",
        "INSERT INTO rollups SELECT * FROM rollups LIMIT 1",
        "DELETE FROM batches",
        "DROP TABLE batches",
        "UPDATE words_data SET block = x'00' WHERE id > 10",
        "CREATE TRIGGER hide AFTER INSERT ON texts BEGIN DELETE FROM texts; END",
    ],
)
def test_other_changes_are_found(store, change):
    store.index.db.execute(change)
    assert deep(store).verdict == "altered"


def test_an_index_that_skips_entries_is_found(store):
    feed.hook(store, b'{"session_id": "hidden", "hook_event_name": "Stop"}', feed.now_ms())
    last = store.ledger.end() - 1
    store.index.db.execute(
        "UPDATE progress SET watermark = ?, last_header = ?", (last + 1, store.ledger.header(last))
    )
    assert deep(store).verdict == "altered"
