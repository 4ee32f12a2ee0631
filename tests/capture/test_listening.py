import socket

from provevi.capture import address


def test_an_answer_isnt_held_back_for_an_acknowledgement():
    with (
        address.listen(0) as listener,
        socket.create_connection(listener.getsockname()),
        listener.accept()[0] as accepted,
    ):
        assert accepted.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)


def test_only_this_machine_can_connect():
    with address.listen(0) as listener:
        assert listener.getsockname()[0] == "127.0.0.1"
