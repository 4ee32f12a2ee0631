"""What agents run for each hook. It runs the client from bytecode, since a script has none.

A wheel installs a copy in `PREFIX/share/provevi/capture`. Agents' settings name that one, because
the package's own path changes with the version of Python.
"""

import posix
import sys


def client_under(prefix: str) -> str:
    python = f"python3.{sys.version_info[1]}{'t' * ('t' in sys.abiflags)}"
    return f"{prefix}/lib/{python}/site-packages/provevi/capture/hook_client.py"


if __name__ == "__main__":
    client = __file__.rpartition("/")[0] + "/hook_client.py"
    if not posix.access(client, posix.F_OK):
        client = client_under(__file__.rsplit("/", 4)[0])
    loader = type(__loader__)("__main__", client)  # type: ignore[name-defined]
    exec(loader.get_code("__main__"), {"__name__": "__main__", "__file__": client})
