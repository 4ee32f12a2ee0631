"""Kill each of provevi's writers inside its work, while agents go on."""

import random
import signal
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor, wait

from tests.faults import oracle, victim
from tests.faults.traffic import Traffic

# Ten kills. A worker is the process that indexes for an importer.
MIX = ("recorder",) * 3 + ("importer", "worker", "packer") + ("exporter", "eraser") * 2
AGENTS = 4
TRIES = 40
RUNNING_SECONDS = 0.05  # The longest fuse of a process that never ends by itself.


class Tally:
    def __init__(self):
        self.kills, self.others = defaultdict(Counter), Counter()
        self.seconds = defaultdict(lambda: 0.02)  # About how long each kind works.

    def __str__(self):
        lines = [f"{kind}: {dict(counts)}" for kind, counts in sorted(self.kills.items())]
        return "\n".join([*lines, str(dict(self.others))])


class Storm:
    """The seed fixes the victims, the data, and how far into its work each is to be killed."""

    def __init__(self, rig, seed, tally):
        self.rig, self.seed, self.tally, self.traffic = rig, seed, tally, Traffic(rig, seed)
        self._orders = []  # Erasures that were cut off, each with its secret and session.

    def rage(self, kinds):
        rig, traffic = self.rig, self.traffic
        rig.start_recorder(victim.WITHOUT_COURIER)
        self._agents = [traffic.agent() for _ in range(AGENTS)]
        with ThreadPoolExecutor(AGENTS) as self._pool:
            for step, kind in enumerate(random.Random(self.seed).sample(kinds, len(kinds))):
                self._kill(kind, step)
                oracle.verify(rig)
        rig.recorder.end()
        rig.start_recorder()
        if (rig.folder / "history").exists():
            rig.run("import", rig.folder / "history")
        for order in self._orders[:]:
            rig.run(*order[0])  # As its user is told to.
            self._erased(order)
        oracle.check(traffic)
        self.tally.others += traffic.counts()
        self.tally.others["spans"] += len({span["spanId"] for span in rig.sink.spans})
        self.tally.others["erasures"] += len(traffic.erased_secrets)

    def _kill(self, kind, step):
        """One that finishes before its fuse has burnt shows how long the next fuse may be."""
        counts, seconds = self.tally.kills[kind], self.tally.seconds
        for attempt in range(TRIES):
            self.rng = random.Random(f"{self.seed} {step} {attempt}")
            page = getattr(self, f"_{kind}")(self.rng.uniform(0.001, 1))
            if page.working:
                counts.update(inside=1, in_a_transaction=int(page.writing > 0))
                seconds[kind] *= 1.2
                return
            counts["finished_first"] += 1
            seconds[kind] = page.worked or seconds[kind]
        raise AssertionError(f"No {kind} was killed inside its work.")

    def _talk(self, agents=1):
        chosen = self.rng.sample(self._agents, agents)
        return [self._pool.submit(self.traffic.turn, agent) for agent in chosen]

    def _finish(self, turns):
        for turn in wait(turns).done:
            turn.result()

    def _command(self, kind, share, *words, settings=()):
        turns, fuse = self._talk(), share * self.tally.seconds[kind]
        process = self.rig.start(*words, kind=kind, fuse=fuse, settings=settings)
        process.wait(with_workers=self.rng.random() < 0.5)
        assert process.status in (0, -signal.SIGKILL), (words, process.errors)
        self._finish(turns)
        return process

    def _outlast(self, process, agents):
        deadline, with_workers = time.monotonic() + 120, self.rng.random() < 0.5
        while not process.has_ended():
            assert time.monotonic() < deadline, f"{process.words} does no work"
            self._finish(self._talk(agents))
        assert process.end(with_workers).status == -signal.SIGKILL, process.errors
        return process.page

    def _recorder(self, share):
        self.rig.recorder.page.fuse = share * RUNNING_SECONDS
        page = self._outlast(self.rig.recorder, agents=2)
        self.rig.start_recorder(victim.WITHOUT_COURIER)
        return page

    def _importer(self, share, kind="importer", settings=victim.SMALL_COMMITS):
        for _ in range(3):
            self.traffic.history(self.rng.randint(1, 12))
        words = "provevi", "import", self.rig.folder / "history"
        return self._command(kind, share, *words, settings=settings).page

    def _worker(self, share):
        self.rig.recorder.end()  # It would leave a worker nothing to do.
        page = self._importer(share, "worker", victim.SMALL_COMMITS | victim.WITH_WORKER)
        self.rig.start_recorder(victim.WITHOUT_COURIER)
        return page

    def _packer(self, share):
        return self._command("packer", share, "tests.faults.victim:pack").page

    def _exporter(self, share):
        if self.rng.random() < 0.5:
            return self._command("exporter", share, "provevi", "export", "--to", "sink").page
        fuse = share * RUNNING_SECONDS / 2
        return self._outlast(
            self.rig.start("tests.faults.victim:deliver", kind="exporter", fuse=fuse), agents=1
        )

    def _eraser(self, share):
        again = self.rng.random() < 0.4 and self._orders
        order = self._orders[-1] if again else self._new_order()
        process = self._command("eraser", share, "provevi", *order[0])
        if process.status == 0:
            self._erased(order)
        return process.page

    def _new_order(self):
        self._orders.append(order := new_erasure(self.traffic, self.rng))
        self._finish(self._talk())
        return order

    def _erased(self, order):
        self._orders.remove(order)
        note_erased(self.traffic, order)
        assert not (faults := oracle.secret_faults(self.traffic)), faults


def new_erasure(traffic, rng, way=None):
    """Leak a secret, and return the command that erases it, the secret, and a doomed session."""
    rig, secret = traffic.rig, f"zq{rng.randbytes(6).hex()}"
    way = way or rng.choice(["secret", "session", "age"])
    session = traffic.history(rng.randint(1, 4), 400 if way == "age" else 3, secret)
    rig.run("import", session.path)
    (file := rig.folder / secret).write_text(secret)
    words = {
        "secret": ("erase", "--matching-file", file),
        "session": ("erase", "--session", session.name),
        "age": ("prune", "--older-than", "300d"),
    }[way]
    if way == "secret":
        traffic.secret, session = secret, None  # The agents go on leaking it, during and after.
    return (*words, "--reason", "a test", "--yes"), secret, session


def note_erased(traffic, order):
    _, secret, session = order
    traffic.erased_secrets.add(secret)
    if session:
        session.is_erased = True
