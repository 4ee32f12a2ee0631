"""Control the recorder, and say how agents reach it."""

import os
import sys
import time
from contextlib import suppress

import provevi
from provevi import losses
from provevi.agents.adapter import Adapter
from provevi.api.store import Store
from provevi.capture import address, daemon, installation
from provevi.errors import ProveviError
from provevi.home import Home, write_private
from provevi.model.health import OtlpAddress, Status
from provevi.model.plans import Wiring
from provevi.model.sync import HubStatus

RECENT_LOSS_MS = 7 * 86_400_000


def start(home: Home) -> None:
    """Have the recorder running in the background, also if the user had stopped it."""
    home.stopped.unlink(missing_ok=True)
    clear_the_way(home)
    if not daemon.start(home):
        raise ProveviError(f"The recorder didn't start. See {home.log}, or run `provevi serve`.")
    installation.keep_spare(home)


def clear_the_way(home: Home) -> None:
    """End a recorder that hangs, perhaps with a lock, or that has the wrong port or old code."""
    running, port = daemon.find(home), address.kept_port(home)
    if running and running.ready:
        moved = port and running.port != port and address.is_free(port)
        if moved or not daemon.answers(home) or runs_old_code(home, running):
            daemon.stop(home)


def runs_old_code(home: Home, running: daemon.Process) -> bool:
    if running.version != provevi.__version__:
        return daemon.is_older(running.version, provevi.__version__)
    with suppress(FileNotFoundError):  # It makes its socket as it starts.
        return installation.has_changed_since(home.socket.stat().st_mtime_ns)
    return False


def stop(home: Home) -> int | None:
    """Stop it until the next `start`. Return its process id, if it ran."""
    home.create()
    write_private(home.stopped, b"")
    process = daemon.stop(home)
    return process.pid if process else None


def status(store: Store) -> Status:
    home = store.home
    process, sessions = daemon.find(home), store.live_sessions()
    base = address.url(process.port) if process and process.port else None
    return Status(
        running=process is not None,
        responding=process is not None and (not process.ready or daemon.answers(home)),
        pid=process.pid if process else None,
        version=process.version if process else None,
        stopped_by_user=not process and home.stopped.exists(),
        url=base and f"{base}/?token={home.api_token}",
        token=home.api_token,
        otlp=OtlpAddress(base, {"Authorization": f"Bearer {home.otlp_token}"}) if base else None,
        home=str(home.path),
        entries=store.ledger.end(),
        losses=len(recent_losses(home)),
        sessions=sessions,
        hub=_hub(store),
    )


def _hub(store: Store) -> HubStatus | None:
    if not store.home.membership.exists():
        return None
    from provevi.api import membership

    try:
        return membership.status(store)
    except ProveviError as error:
        return HubStatus(error=str(error))


def open_browser(home: Home, url: str) -> None:
    """Go through a private file, since other users can read a browser's command line."""
    import html
    import webbrowser

    if sys.platform != "darwin" and not {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"} & set(os.environ):
        return  # Python would start a text browser in this terminal.
    page = home.path / "open.html"
    write_private(page, f'<meta http-equiv="refresh" content="0;url={html.escape(url)}">'.encode())
    webbrowser.open(page.as_uri())


def recent_losses(home: Home) -> list[losses.Loss]:
    return [
        loss for loss in losses.noted(home.path) if loss.at_ms > time.time() * 1000 - RECENT_LOSS_MS
    ]


def wiring(home: Home, agent: Adapter, port: int, token: str, strict: bool = False) -> Wiring:
    return address.wiring(home, agent.id, port, token, strict)
