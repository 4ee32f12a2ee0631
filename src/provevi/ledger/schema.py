"""The ledger's tables. A store of format N has had the first N steps, so only add steps."""

_FIRST = """
CREATE TABLE logs (
    id           INTEGER PRIMARY KEY,
    verifier_key TEXT NOT NULL,
    size         INTEGER NOT NULL,
    checkpoint   TEXT NOT NULL,    -- The latest signed note.
    peaks        BLOB NOT NULL     -- The tree at that checkpoint.
);

CREATE TABLE sources (
    id         INTEGER PRIMARY KEY,
    log        INTEGER NOT NULL,   -- The first of its store. Its chain goes on in the later ones.
    key        BLOB NOT NULL,      -- The opaque id in its headers.
    repetitive BOOLEAN NOT NULL,
    length     INTEGER NOT NULL,
    head       BLOB NOT NULL,      -- The leaf hash of its last entry.
    UNIQUE (log, key)
);

CREATE TABLE entries (
    id     INTEGER PRIMARY KEY,    -- From 0, through one log after another.
    log    INTEGER NOT NULL,
    seq    INTEGER NOT NULL,       -- The leaf's index in its log.
    source INTEGER NOT NULL,
    header BLOB NOT NULL,
    block  INTEGER,
    slot   INTEGER,
    size   INTEGER                 -- Of its body, so that reads can be bounded.
);
CREATE UNIQUE INDEX entries_by_seq ON entries (log, seq);
CREATE INDEX entries_by_source ON entries (source);

CREATE TABLE blocks (
    id          INTEGER PRIMARY KEY AUTOINCREMENT,  -- Never reused, which the packer relies on.
    source      INTEGER NOT NULL,
    first_entry INTEGER NOT NULL,
    plain_bytes INTEGER NOT NULL,
    loose       BOOLEAN NOT NULL,  -- It has room, and may be packed with its neighbours.
    data        BLOB NOT NULL
);
CREATE INDEX loose_blocks ON blocks (source, first_entry, plain_bytes) WHERE loose;

CREATE TABLE cursors (
    path     BLOB PRIMARY KEY,     -- A keyed hash.
    source   BLOB NOT NULL,
    stamp    TEXT NOT NULL,
    consumed INTEGER NOT NULL,
    lines    INTEGER NOT NULL,
    tail     BLOB NOT NULL,
    level_at INTEGER
) WITHOUT ROWID;

CREATE TABLE line_prints (
    source BLOB NOT NULL,
    total  INTEGER NOT NULL,       -- The source's number of lines, with these.
    prints BLOB NOT NULL,
    UNIQUE (source, total)
);

CREATE TABLE deliveries (
    log         INTEGER,
    id          BLOB,
    recorded_ms INTEGER NOT NULL,
    PRIMARY KEY (log, id)
) WITHOUT ROWID;
"""

_ERASURES_AND_COPIES = """
ALTER TABLE logs ADD COLUMN inode TEXT;  -- Of the file in which it may grow.

-- Both repeat what the headers of later entries say.
ALTER TABLE entries ADD COLUMN erased_by INTEGER;
ALTER TABLE entries ADD COLUMN replaced_by INTEGER;
CREATE INDEX erased_entries ON entries (erased_by) WHERE erased_by IS NOT NULL;

CREATE TABLE subtrees (            -- A cache, so that a proof needn't read every header.
    log    INTEGER,
    number INTEGER,
    root   BLOB NOT NULL,
    PRIMARY KEY (log, number)
) WITHOUT ROWID;
"""

# Only a hub fills these, with what a member's machines send.
_MIRRORS = """
CREATE TABLE machines (
    id         INTEGER PRIMARY KEY,
    public_key BLOB NOT NULL,      -- Copies of one store share it.
    name       TEXT NOT NULL,
    turn       INTEGER NOT NULL,   -- How many batches it has sent.
    contact_ms INTEGER NOT NULL,
    cosigned   TEXT
);

CREATE TABLE mirror_logs (
    id         INTEGER PRIMARY KEY,
    machine    INTEGER NOT NULL,
    origin     TEXT NOT NULL,
    size       INTEGER NOT NULL,
    peaks      BLOB NOT NULL,
    checkpoint TEXT NOT NULL,
    proof      BLOB NOT NULL,      -- From this size to the checkpoint's.
    UNIQUE (machine, origin)
);

CREATE TABLE mirror_sources (
    id      INTEGER PRIMARY KEY,
    machine INTEGER NOT NULL,
    key     BLOB NOT NULL,
    length  INTEGER NOT NULL,
    head    BLOB NOT NULL,
    start   INTEGER NOT NULL,      -- Its bodies have come from this seq,
    stop    INTEGER NOT NULL,      -- and up to this one.
    UNIQUE (machine, key)
);

CREATE TABLE mirror_entries (
    machine   INTEGER NOT NULL,
    seq       INTEGER NOT NULL,    -- Through all the machine's logs.
    source    INTEGER NOT NULL,
    position  INTEGER NOT NULL,
    header    BLOB NOT NULL,
    erased_by INTEGER,
    original  INTEGER,             -- The seq that it replaces.
    entry     INTEGER,             -- The hub's entry that was given its body.
    place     INTEGER,             -- The hub's entry where it is read. -1 if an admin erased that.
    cleaned   INTEGER,             -- That has another commitment: a cleaned copy, or a repeat.
    PRIMARY KEY (machine, seq)
) WITHOUT ROWID;
CREATE INDEX mirror_chains ON mirror_entries (source, position);

CREATE TABLE mirror_flags (
    id      INTEGER PRIMARY KEY,
    machine INTEGER NOT NULL,
    kind    TEXT NOT NULL,
    what    TEXT NOT NULL,
    at_ms   INTEGER NOT NULL,
    held    TEXT NOT NULL,         -- Both are JSON lists of signed checkpoints.
    offered TEXT NOT NULL,
    reason  TEXT
);
"""

STEPS = (_FIRST, _ERASURES_AND_COPIES, _MIRRORS)
FORMAT_VERSION = len(STEPS)
READABLE_AS_IT_IS = 2  # From this format on, a copy that can't be upgraded can still be read.
