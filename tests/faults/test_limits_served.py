"""Requests past each limit of the recorder and of a hub, under a cap on memory and time."""

import select
import socket

import pytest

from provevi import limits
from provevi.api.membership import Choice, Membership
from provevi.export.client import Unavailable
from provevi.limits import MIB
from provevi.sync.link import Link
from tests.export import test_client
from tests.faults import caps
from tests.hub import conftest as hubs
from tests.hub import test_ingest, test_isolation
from tests.team import test_presence
from tests.web import conftest as recorders
from tests.web import test_receiver

pytestmark = pytest.mark.faults

capped, hub, team = caps.capped, hubs.hub, hubs.team
port, received = recorders.port, recorders.received
stranger, owner, wait = recorders.stranger, recorders.owner, test_presence.wait

test_an_endless_answer = test_client.test_an_endless_answer_is_not_read_to_its_end

# These lower the limit, so that reaching it doesn't depend on the machine's speed.
test_a_rate = test_ingest.test_a_rate_holds_up_only_that_members_ingest
test_open_requests = test_ingest.test_a_members_streams_are_bounded_and_hold_up_none_of_their_pages
test_waiting_bodies = test_ingest.test_room_is_given_back_after_each_request
test_a_stalled_download = test_isolation.test_a_download_that_nobody_takes_is_cut_off
test_guesses = test_isolation.test_anothers_guesses_keep_nobody_from_signing_in
test_a_slow_upload = test_receiver.test_a_refusal_does_not_wait_for_the_body_to_end
test_the_recorders_queue = test_receiver.test_overload_is_turned_away_while_pages_still_work
test_held_bodies = test_receiver.test_bodies_in_memory_are_bounded_and_leave_room_for_small_ones
test_a_hubs_queue = test_ingest.test_members_take_turns_and_a_full_queue_says_so
test_a_full_hub = test_ingest.test_a_full_hub_still_takes_small_bodies
test_a_stalled_upload = test_ingest.test_an_upload_that_stalls_is_asked_for_again
test_machines = test_ingest.test_a_member_has_only_so_many_machines
test_sign_ins = test_isolation.test_a_member_has_only_so_many_cookies
test_heartbeats = test_presence.test_a_flood_of_heartbeats_takes_bounded_room


def endless_upload(port, path, token):
    """Return the answer's status, and how much had been sent by then."""
    with socket.create_connection(("127.0.0.1", port), timeout=60) as connection:
        connection.sendall(
            f"POST {path} HTTP/1.1\r\nHost: 127.0.0.1:{port}\r\nTransfer-Encoding: chunked\r\n"
            f"Content-Type: application/json\r\nAuthorization: Bearer {token}\r\n\r\n".encode()
        )
        chunk, sent = b"%x\r\n%b\r\n" % (MIB, b" " * MIB), 0
        while not select.select([connection], [], [], 0)[0] and sent < caps.FAR_BYTES:
            connection.sendall(chunk)
            sent += MIB
        return int(connection.recv(12)[9:]), sent


@pytest.mark.parametrize(
    ("path", "limit"),
    [
        ("/v1/logs", limits.OTLP_BYTES),
        ("/sync/entries", limits.BATCH_BYTES),
        ("/sync/presence", limits.HEARTBEAT_BYTES),
        ("/sign-in", limits.FORM_BYTES),
    ],
)
def test_an_endless_upload_to_a_hub(team, path, limit):
    status, sent = endless_upload(team.port, path, team.issued["dev1"].token)

    assert status == 413 and limit < sent < caps.FAR_BYTES
    team.work("dev2", "Mend the parser.")


def test_an_endless_upload_to_the_recorder(home, port):
    status, sent = endless_upload(port, "/v1/logs", home.otlp_token)
    assert status == 413 and limits.OTLP_BYTES < sent < caps.FAR_BYTES


def test_an_endless_answer_of_a_hub():
    def flood(connection):
        connection.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        while True:
            connection.sendall(b" " * MIB)

    with (
        test_client.raw_server(flood) as url,
        Link(Membership(url=url, token="token", choice=Choice(None, 0))) as link,
        pytest.raises(Unavailable, match="doesn't answer as a provevi hub does"),
    ):
        link.state()
