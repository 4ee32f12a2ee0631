"""A request whose outcome was never noted is repeated with the same ids."""

from datetime import UTC, datetime, timedelta

import apsw
import pytest

from provevi.export.journal import Journal
from tests import feed
from tests.transcripts import MODEL, Transcript, otlp_logs


def test_a_call_keeps_its_ids_though_a_better_route_has_told_of_it_since(
    backend, store, tmp_path, later, monkeypatch
):
    def full_disk(*arguments):
        raise apsw.FullError

    to, transcript = backend(), Transcript(start=datetime.now(UTC) - timedelta(seconds=20))
    transcript.prompt("Go.")
    call = {"event.name": "api_request", "model": MODEL, "input_tokens": 1, "output_tokens": 2}
    call["request_id"] = transcript.reply("Done.")["requestId"]
    feed.otlp(store, otlp_logs(call, at=transcript.clock))
    later(3600)
    with monkeypatch.context() as patch, pytest.raises(apsw.FullError):
        patch.setattr(Journal, "note_sent", full_disk)
        to.look()
    feed.files(store, tmp_path, transcript)
    later(3600)
    to.look()
    first, repeat = (span for span in to.sink.spans if span["name"].startswith("chat"))
    assert (first["traceId"], first["spanId"]) == (repeat["traceId"], repeat["spanId"])
    assert to.look() == []
