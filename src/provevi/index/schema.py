"""The index's tables. Raise `VERSION` with any change to them or to merging, and it rebuilds."""

VERSION = 21

SLOT_MS = 15 * 60 * 1000  # Every time zone's day starts on a slot's edge.

DIMENSIONS = ("thread", "model", "band", "fast")
COUNTS = (
    "prompts",
    "model_calls",
    "tool_calls",
    "nested_tool_calls",
    "subagents",
    "partial_calls",
    "incomplete",
)
USAGE = (
    "input_uncached",
    "cache_read",
    "cache_write",
    "output",
    "reasoning",
    "cache_write_1h",
    "web_searches",
)
SUMS = ", ".join(f"sum({name}) AS {name}" for name in (*COUNTS, *USAGE))
TALLY = ", ".join((*DIMENSIONS, *COUNTS, *USAGE))
OUTCOME = "status, tool, took_ms, output_length, decision, decided_by, basis, waited_ms, summary"
_TALLY_COLUMNS = "thread INTEGER, model TEXT, band INTEGER, fast INTEGER, " + ", ".join(
    f"{name} INTEGER" for name in (*COUNTS, *USAGE)
)

TABLES = f"""
CREATE TABLE progress (
    version     TEXT NOT NULL,
    build       INTEGER NOT NULL,  -- Random, so that nothing remembered outlasts a rebuild.
    watermark   INTEGER NOT NULL,  -- The first entry not yet indexed.
    last_header BLOB               -- That of the entry before it, which ties us to one ledger.
);

-- Where each batch ended, so that `verify --deep` can repeat the work exactly.
CREATE TABLE batches (last_entry INTEGER PRIMARY KEY);

CREATE TABLE sources (
    id          INTEGER PRIMARY KEY,
    agent       TEXT NOT NULL,
    route       TEXT NOT NULL,
    recorded_ms INTEGER NOT NULL,
    reader      BLOB               -- Its state.
);

CREATE TABLE sessions (
    id         INTEGER PRIMARY KEY,
    agent      TEXT NOT NULL,
    name       TEXT NOT NULL,      -- The agent's own id.
    visible    BOOLEAN NOT NULL,
    erased     BOOLEAN NOT NULL,   -- It has usage whose records are gone.
    project    TEXT,
    title      TEXT,
    started_ms INTEGER NOT NULL,   -- Here and below, a time of 0 is unknown.
    last_ms    INTEGER NOT NULL,
    revised    INTEGER NOT NULL,   -- The last entry of the last batch that touched it.
    state      BLOB NOT NULL
);
CREATE INDEX visible_sessions ON sessions (started_ms) WHERE visible;
CREATE TABLE session_sources (
    session INTEGER,
    source  INTEGER,
    PRIMARY KEY (session, source)
) WITHOUT ROWID;
CREATE INDEX sessions_by_source ON session_sources (source);

CREATE TABLE activities (
    id      INTEGER NOT NULL UNIQUE,
    session INTEGER NOT NULL,      -- Its owner.
    at_ms   INTEGER NOT NULL,
    kind    TEXT,                  -- Null while no record shows that it exists.
    shared  BOOLEAN NOT NULL,
    open    BOOLEAN NOT NULL,
    {_TALLY_COLUMNS},
    status        TEXT,            -- Null if it is "ok".
    tool          TEXT,            -- From here on, only of a tool call.
    took_ms       INTEGER,
    output_length INTEGER,
    decision      INTEGER,         -- These five are the business of `approvals`.
    decided_by    INTEGER,
    basis         INTEGER,
    waited_ms     INTEGER,
    summary       TEXT,
    claims  BLOB NOT NULL
);
CREATE INDEX activities_by_time ON activities (session, at_ms);
CREATE INDEX failed_activities ON activities (at_ms) WHERE status = 'error';

-- For delivery: a batch that ended with this entry changed activities from this time on.
CREATE TABLE changes (
    entry    INTEGER,
    session  INTEGER,
    since_ms INTEGER NOT NULL,
    PRIMARY KEY (entry, session)
) WITHOUT ROWID;

CREATE TABLE aliases (id INTEGER PRIMARY KEY, activity INTEGER NOT NULL);

-- Only for activities that more than one session holds.
CREATE TABLE holders (
    session  INTEGER,
    activity INTEGER,
    PRIMARY KEY (session, activity)
) WITHOUT ROWID;

CREATE TABLE rollups (session INTEGER NOT NULL, slot INTEGER NOT NULL, {_TALLY_COLUMNS});
CREATE INDEX rollups_by_slot ON rollups (session, slot);
CREATE TABLE tool_rollups (
    session           INTEGER NOT NULL,
    slot              INTEGER NOT NULL,
    tool              TEXT NOT NULL,
    decision          INTEGER,
    decided_by        INTEGER,
    calls             INTEGER NOT NULL,
    tool_calls        INTEGER,
    nested_tool_calls INTEGER,
    errors            INTEGER NOT NULL,
    denied            INTEGER NOT NULL,
    took_ms           INTEGER,
    output_length     INTEGER,
    waited_ms         INTEGER
);
CREATE INDEX tool_rollups_by_slot ON tool_rollups (session, slot);

CREATE TABLE texts (
    id       INTEGER PRIMARY KEY,  -- Its number in the word index.
    activity INTEGER NOT NULL,     -- Perhaps an alias by now.
    session  INTEGER NOT NULL,
    at_ms    INTEGER NOT NULL,
    weight   INTEGER NOT NULL,
    entry    INTEGER NOT NULL,
    number   INTEGER NOT NULL
);
CREATE INDEX prompts_by_time ON texts (at_ms) WHERE weight = 4;

-- The files that tool calls name, as they name them.
CREATE TABLE paths (
    name INTEGER,                  -- A short hash of the base name.
    id   INTEGER,
    path TEXT NOT NULL,
    PRIMARY KEY (name, id)
) WITHOUT ROWID;
CREATE TABLE touches (
    path     INTEGER,              -- 0 for a command that makes a commit.
    changed  INTEGER,
    activity INTEGER,              -- Perhaps an alias by now.
    PRIMARY KEY (path, changed, activity)
) WITHOUT ROWID;

-- The first time that a source shows a secret in each way.
CREATE TABLE secrets (
    fingerprint TEXT NOT NULL,
    source      INTEGER NOT NULL,
    session     INTEGER NOT NULL,  -- 0 if the record names none.
    place       TEXT NOT NULL,     -- A text's field, "request", or "record" for anywhere else.
    kind        TEXT NOT NULL,
    entry       INTEGER NOT NULL,
    activity    INTEGER,           -- Perhaps an alias by now.
    at_ms       INTEGER NOT NULL,
    occasion    INTEGER NOT NULL,  -- The activity, or 0 if the first in this place is enough.
    PRIMARY KEY (fingerprint, source, session, place, occasion)
) WITHOUT ROWID;

CREATE TABLE signs (
    kind    TEXT NOT NULL,
    session INTEGER NOT NULL,
    at_ms   INTEGER NOT NULL,
    entry   INTEGER NOT NULL,
    sign    BLOB NOT NULL
);
CREATE INDEX signs_by_kind ON signs (kind, session);

CREATE TABLE problems (
    entry   INTEGER PRIMARY KEY,
    unknown BOOLEAN NOT NULL,      -- Well formed, but of an unknown type.
    what    TEXT NOT NULL,
    route   TEXT,
    name    TEXT,
    line    INTEGER
);
"""
