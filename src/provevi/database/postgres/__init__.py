"""The engine of a hub that keeps its stores in PostgreSQL, and their full blocks in a bucket."""

from provevi.errors import ProveviError

try:
    import greenlet  # noqa: F401
    import obstore  # noqa: F401
    import psycopg  # noqa: F401
except ImportError as error:
    raise ProveviError(
        "PostgreSQL needs the `hub` extra. Install provevi again with it: "
        "in a clone, `pip install '.[hub]'` or `uv tool install '.[hub]'`."
    ) from error

from provevi.database.postgres.bucket import Bucket
from provevi.database.postgres.cluster import Cluster

__all__ = ["Bucket", "Cluster"]
