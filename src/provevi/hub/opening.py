"""Where a hub keeps its data. The environment says so, as a command line would show the secrets."""

import os
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING

from provevi.errors import WrongCall

if TYPE_CHECKING:
    from provevi.database.postgres import Cluster

URL, BUCKET, KEY = "PROVEVI_HUB_DATABASE_URL", "PROVEVI_HUB_BUCKET", "PROVEVI_HUB_KEY"
ACCESS_KEY, SECRET_KEY = "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"

_PLACE = re.compile(r"s3://([a-z0-9][a-z0-9._-]+)((?:/[\w-][\w.-]*)*)/?", re.ASCII)


def cluster_from(environment: Mapping[str, str] = os.environ) -> "Cluster | None":
    """Return None for a hub in its folder. This connects to nothing, and quotes no value."""
    given = {name: value.strip() for name, value in environment.items() if value.strip()}
    if not given.keys() & {URL, BUCKET, KEY}:
        return None
    if missing := [
        each for each in (URL, BUCKET, KEY, ACCESS_KEY, SECRET_KEY) if each not in given
    ]:
        raise WrongCall(
            f"A hub on PostgreSQL and S3 also needs {', '.join(missing)}. "
            f"For a hub in its folder, unset {URL}, {BUCKET} and {KEY}."
        )
    if not re.fullmatch("[0-9a-fA-F]{64}", given[KEY]):
        raise WrongCall(f"{KEY} is 64 hex digits. Make it once, with `openssl rand -hex 32`.")
    if not (place := _PLACE.fullmatch(given[BUCKET])):
        raise WrongCall(f"{BUCKET} has the form s3://name or s3://name/prefix.")
    endpoint = given.get("AWS_ENDPOINT_URL_S3") or given.get("AWS_ENDPOINT_URL")
    if endpoint and not re.fullmatch(r"https?://[\w.:\[\]-]+(/[\w./-]*)?", endpoint, re.ASCII):
        raise WrongCall("AWS_ENDPOINT_URL has the form https://host or https://host:port.")

    from provevi.database.postgres import Bucket, Cluster

    bucket = Bucket(
        place[1],
        prefix=place[2].lstrip("/"),
        access_key=given[ACCESS_KEY],
        secret_key=given[SECRET_KEY],
        session_token=given.get("AWS_SESSION_TOKEN"),
        endpoint=endpoint,
        region=given.get("AWS_REGION") or given.get("AWS_DEFAULT_REGION") or "us-east-1",
    )
    return Cluster(given[URL], bucket, bytes.fromhex(given[KEY]))
