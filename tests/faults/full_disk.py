"""Fill a small disk under each writer, then make room. Run it in its own mount namespace."""

import random
import subprocess
import sys
from collections import Counter
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.faults import oracle, storm
from tests.faults.rig import Nursery, Rig
from tests.faults.traffic import Traffic

NAMESPACE = ("unshare", "--map-root-user", "--mount")
WRITERS = ("recorder", "start", "import", "export", "pack", "erase", "prune", "reindex")
ROOM_BYTES = (0, 0, 4096, 20_000, 60_000, 200_000)


@contextmanager
def filled(disk, room):
    with (disk / "ballast").open("wb", buffering=0) as ballast:
        with suppress(OSError):
            while ballast.write(bytes(1 << 20)):
                pass
        ballast.truncate(ballast.tell() - room)
    yield
    (disk / "ballast").unlink()


def starve(rig, writer, rng, traffic, agent):
    """Return whether the disk stopped the writer."""
    order, refused = None, len(agent.unanswered)
    traffic.turn(agent)
    if writer in ("erase", "prune"):
        way = "age" if writer == "prune" else rng.choice(["secret", "session"])
        order = storm.new_erasure(traffic, rng, way)
    words = {
        "import": lambda: ("provevi", "import", traffic.history(40).path),
        "export": lambda: ("provevi", "export", "--to", "sink", "--again"),
        "pack": lambda: ("tests.faults.victim:pack",),
        "reindex": lambda: ("provevi", "reindex"),
    }.get(writer, lambda: order and ("provevi", *order[0]))()
    if writer == "start":
        rig.recorder.end()
    with filled(rig.home.path.parent, rng.choice(ROOM_BYTES)):
        if writer == "start":
            has_failed = not rig.try_recorder()
        elif words:
            ended = rig.start(*words).wait()
            has_failed = ended.status != 0
            is_explained = "Traceback" not in ended.errors and ended.status == 1
            assert not has_failed or is_explained or writer == "pack", ended.errors
        traffic.turn(agent)
    if writer == "start":
        rig.start_recorder()
    elif words and has_failed:
        assert (again := rig.start(*words).wait()).status == 0, again.errors
    if order:
        storm.note_erased(traffic, order)
        assert not (faults := oracle.secret_faults(traffic)), faults
    oracle.verify(rig)
    return len(agent.unanswered) > refused if writer == "recorder" else has_failed


def main(folder, seed, rounds):
    (disk := folder / "disk").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64m", "tmpfs", disk], check=True)
    rng, stopped = random.Random(seed), Counter()
    with Nursery(folder) as nursery, Rig(nursery, folder, disk / "store") as rig:
        rig.start_recorder()
        agent = (traffic := Traffic(rig, seed)).agent()
        for writer in WRITERS * rounds:
            stopped[writer] += starve(rig, writer, rng, traffic, agent)
        traffic.turn(agent)
        oracle.check(traffic)
        assert rig.json("status")["losses"] or not agent.unanswered, "no loss is reported"
    print(f"Of {rounds} each, the disk stopped: {dict(stopped)}")
    print(f"{dict(traffic.counts())}, and {len(agent.unanswered)} hooks were refused")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], int(sys.argv[3]))
