import socket
import threading

import pytest
import uvicorn
from starlette.testclient import TestClient

from provevi.api.importing import import_files
from provevi.web.app import create_app

PORT = 4000  # Nothing listens: the test client calls the application itself.


@pytest.fixture
def received():
    """One item for each time that the recorder was told of a stored request."""
    return []


@pytest.fixture
def stranger(home, received):
    app = create_app(home, PORT, lambda: received.append(True))
    with TestClient(app, f"http://127.0.0.1:{PORT}", follow_redirects=False) as client:
        yield client


@pytest.fixture
def owner(stranger, home):
    stranger.headers["Authorization"] = f"Bearer {home.api_token}"
    return stranger


@pytest.fixture
def record(store, tmp_path):
    def write_and_import(*transcripts):
        for transcript in transcripts:
            transcript.write(tmp_path / "projects" / "app")
        import_files(store, [tmp_path / "projects"])

    return write_and_import


@pytest.fixture
def port(home, received):
    """Where a real server listens."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        app = create_app(home, port, lambda: received.append(True))
        server = uvicorn.Server(uvicorn.Config(app, lifespan="off", ws="none", log_config=None))
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        yield port
        server.should_exit = True
        thread.join(10)
