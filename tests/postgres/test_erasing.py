"""An erased secret is in none of the places that an operator can look into."""

import glob
import os
import re
import shutil
import subprocess

import zstandard

from provevi.api.erasing import secret
from provevi.api.store import Store
from provevi.api.verifying import verifying
from provevi.ledger import packing
from tests import feed
from tests.postgres.test_keeping import alone, in_data_files  # noqa: F401
from tests.transcripts import Transcript, hook, tool_use

SECRET = "plantedquokka77x"


def holders(servers, bucket, store):
    program = shutil.which("pg_dump") or max(glob.glob("/usr/lib/postgresql/*/bin/pg_dump"))
    dump = subprocess.check_output([program, servers["url"]])
    frames = [bytes.fromhex(each.decode()) for each in re.findall(rb"x(28b52ffd[0-9a-f]+)", dump)]
    keys = [key for key in bucket.sizes(store.home.bucket_folder) if not key.endswith("/here")]
    places = {
        "objects": b"".join(zstandard.decompress(bucket.get(key)) for key in keys),
        "dump": dump,
        "blocks in the dump": b"".join(map(zstandard.decompress, frames)),
        "data files": in_data_files(servers),
    }
    return [name for name, data in places.items() if SECRET.encode() in data]


def test_a_secret_leaves_the_bucket_the_dump_and_the_data_files(alone, bucket, tmp_path):  # noqa: F811
    with Store(alone().home("dev1", tmp_path / "none")) as store:
        talk = Transcript("s1", f"/code/{SECRET}")
        talk.turn(f"Use {SECRET}", f"{SECRET} {os.urandom(400_000).hex()}", SECRET)
        talk.reply(tool_use("t", "Write", file_path=f"/code/{SECRET}.py", content=SECRET))
        talk.add("custom-title", customTitle=SECRET)
        feed.files(store, tmp_path, talk)
        for _ in range(3):
            feed.hook(store, hook("Notification", message=SECRET), feed.now_ms())
            store.refresh()
        store.ledger.db.run("ANALYZE")
        packing.pack(store.ledger)
        assert len(holders(alone.servers, bucket, store)) == 4

        (tmp_path / "secret").write_text(SECRET)
        secret.in_file(store, tmp_path / "secret", "why").carry_out()

        assert holders(alone.servers, bucket, store) == []
        assert verifying.verify(store, deep=True).ok
