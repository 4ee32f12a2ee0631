"""An agent's hook: `python -I -S hook_launcher.py HOME AGENT [PID [RUN [--strict]]]` runs this.

An empty HOME is the user's own store. RUN is the folder of the `provevi run` that added the hook.
AGENT may end in `:EVENT`.
It imports only C modules, since the agent waits.
"""

import _socket
import posix
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType

PAYLOAD_BYTES = 32 << 20  # The rest of a longer payload is cut.
ANSWER_SECONDS = 0.3
TELLING = (b"_BASE_URL", b"TRACEPARENT", b"TRACESTATE")  # Variables that no payload repeats.


def deliver(
    home: str,
    agent: str,
    pid: str = "",
    own_run: str = "",
    strict: str = "",
    payload: bytes = b"",
    notes: str = "",
) -> bytes:
    """Return b"1" if stdin is on disk, or else why not. Only a strict hook waits long to know."""
    payload, size = payload or sys.stdin.buffer.read(PAYLOAD_BYTES), 0
    while rest := sys.stdin.buffer.read(1 << 20):
        size += len(rest)
    began, size = time.monotonic(), size + len(payload)
    off = _variable(b"PROVEVI_NO_TRACE")
    role = "off" if off else "own" if own_run else "named" if home else "default"
    home = home or _default_home()
    run = _if_of_store(own_run or _variable(b"PROVEVI_RUN"), home)
    if role == "own" and not run:
        return b"its `provevi run` has ended"
    label = f"{posix.urandom(16).hex()} {run.rpartition('/')[2]} {role if run or off else ''}"
    for name in [name for name in posix.environ if name.endswith(TELLING)][:10]:
        label += f" {name[:50].decode('latin-1')}={_variable(name)[:600].replace(' ', '')}"
    head = label + notes, time.time_ns() // 1000000, pid, size, len(payload), agent
    message = "\0".join(map(str, (*head, __file__, ""))).encode(errors="replace") + payload
    try:
        posix.chdir(run or home)  # A socket's path is limited to about 100 bytes.
        connection = _socket.socket(_socket.AF_UNIX)
        connection.settimeout(ANSWER_SECONDS)
        connection.connect("recorder.sock")
        connection.sendall(message)
        connection.settimeout(max(0.01, began + ANSWER_SECONDS - time.monotonic()))
        if (answer := connection.recv(4096))[:1] == b"1" or (answer[:1] == b"2" and not strict):
            return answer
    except OSError:
        pass
    return bytes(_detour().spool(home, message, began, role == "named", strict))


def _variable(name: bytes) -> str:
    return posix.environ.get(name, b"").decode(sys.getfilesystemencoding(), "surrogateescape")


def _default_home() -> str:
    """As `Home.find`, whose imports would double a hook's time."""
    named, user, data = map(_variable, (b"PROVEVI_HOME", b"HOME", b"XDG_DATA_HOME"))
    if named[:1] == "/":
        return named
    if not named and user[:1] == "/":
        usual = "/Library/Application Support" if sys.platform == "darwin" else "/.local/share"
        return (data if data[:1] == "/" else user + usual) + "/provevi"
    return str(_detour().default_home())


def _if_of_store(run: str, home: str) -> str:
    try:
        return run if run and posix.stat(run + "/../..")[1:3] == posix.stat(home)[1:3] else ""
    except OSError:
        return ""


def _detour() -> "ModuleType":
    sys.path.append(__file__.rsplit("/", 3)[0])
    from provevi.capture import hook_detour

    return hook_detour


if __name__ == "__main__":
    try:
        answer = deliver(*sys.argv[1:6])  # type: ignore[arg-type]
        if sys.argv[5:]:
            posix.write(*(1, answer) if answer == b"1" else (2, b"provevi: %s.\n" % answer))
    finally:
        posix._exit(0)
