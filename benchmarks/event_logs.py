"""Append 2 KB events to a tamper-evident log, and verify it.

Each subject's own Python runs this file, so it imports nothing else at the top.
"""

import json
import os
import random
import sys
import tempfile
import time
from pathlib import Path

BATCH = 1000


def provevi(folder, events):
    """Each event is scanned for secrets, and each batch is synced. The log ends signed."""
    from provevi.api.store import Store
    from provevi.api.verifying import verifying
    from provevi.capture import intake
    from provevi.capture.gate import Gate
    from provevi.capture.spool import Delivery
    from provevi.home import Home
    from provevi.model.records import Origin, Record

    with Store(Home(folder)) as store:
        gate = Gate(store.home)
        for at in range(0, len(events), BATCH):
            records = [
                gate.clean(Record(Origin("claude-code", "hook", "hook", "s", "s"), event))
                for event in events[at : at + BATCH]
            ]
            intake.deliver(store.ledger, Delivery(os.urandom(16), records), 1000)
        store.sign()

    def verify():
        with Store(Home(folder)) as store:
            result = verifying.verify(store)
        return result.ok and result.signed == len(events)

    return verify


def aileron(folder, events):
    from aileron.chainlog import ChainLog, verify
    from aileron.events import new_event

    log = ChainLog(path := str(folder / "log.jsonl"), capture_content=True)
    for event in events:
        tool = {"name": "Write", "arguments": event}
        log.append(new_event("tool_call", "s", "bench", "bench", tool=tool))
    return lambda: verify(path).ok


def witness_log(folder, events):
    """Its check covers no bodies, so it isn't compared."""
    import witness_log

    with witness_log.open(str(folder / "log.jsonl"), store_payloads=True) as log:
        for event in events:
            log.append_intent(event)


LOGS = {"provevi": provevi, "aileron": aileron, "witness-log": witness_log}


def make_events(count, seed):
    words = "def return import self value index for in if else print path open read".split()  # noqa: SIM905
    choose = random.Random(seed).choices
    return [
        {"file_path": f"src/m{n:06}.py", "content": " ".join(choose(words, k=700))[:2002]}
        for n in range(count)
    ]


def rates(name, events):
    with tempfile.TemporaryDirectory(dir=".") as folder:
        started = time.perf_counter()
        verify = LOGS[name](Path(folder).absolute(), events)
        appended = time.perf_counter()
        found = {"append_us": (appended - started) / len(events) * 1e6}
        if verify:
            assert verify()
            found["verify_us"] = (time.perf_counter() - appended) / len(events) * 1e6
        stored = sum(path.stat().st_size for path in Path(folder).rglob("*") if path.is_file())
    return found | {"event_bytes": stored / len(events)}


def main(name, count, seed):
    events = make_events(int(count), int(seed))
    if name != "aileron":  # Each gets them in the form that it takes.
        events = [json.dumps(event).encode() for event in events]
    rates(name, events[:100])  # Imports and patterns are ready after this.
    print(json.dumps(rates(name, events)))


if __name__ == "__main__":
    main(*sys.argv[1:])
