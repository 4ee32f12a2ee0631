"""What tells a database from its copies."""

from typing import NamedTuple

# A restored dump has other numbers, or is on another server. A promoted standby and a
# point-in-time recovery have the same, and start a timeline.
QUERY = """
    SELECT system_identifier || '/' || oid, left(pg_walfile_name(pg_current_wal_lsn()), 8)
    FROM pg_control_system(), pg_database WHERE datname = current_database()
"""


class Lineage(NamedTuple):
    database: str
    timeline: str
