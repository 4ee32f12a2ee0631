"""Faults to put into the product, to show that the oracle can fail."""

from tests.faults import oracle
from tests.faults.victim import change


def answer_without_writing():
    change("capture.intake:deliver", lambda _: lambda *_, **__: None)


def record_each_delivery_twice():
    def doubling(append):
        return lambda ledger, deliveries, patience: append(ledger, deliveries * 2, patience)

    change("capture.intake:_append", doubling)
    change("ledger.ledger:Ledger.claim_delivery", lambda _: lambda *_: True)


def leave_erased_blocks():
    change("ledger.erasing:_empty_slots", lambda _: lambda *_: None)


def send_half_of_each_batch():
    change("export.outbox:Outbox._encode", lambda encode: lambda box, all: encode(box, all[::2]))


FOUND_BY = [
    (answer_without_writing, oracle.ledger_faults, "lost: mark.hook"),
    (record_each_delivery_twice, oracle.ledger_faults, "doubled: mark.hook"),
    (leave_erased_blocks, oracle.secret_faults, " in block"),
    (send_half_of_each_batch, oracle.sink_faults, "0 spans"),
]
