"""Run the hook client. A wheel installs this as `PREFIX/share/provevi/capture/hook_client.py`.

Agents' settings name that path, because the package's own changes with the version of Python.
"""

import sys


def client_under(prefix: str) -> str:
    python = f"python3.{sys.version_info[1]}{'t' * ('t' in sys.abiflags)}"
    return f"{prefix}/lib/{python}/site-packages/provevi/capture/hook_client.py"


if __name__ == "__main__":
    client = client_under(__file__.rsplit("/", 4)[0])
    loader = type(__loader__)("__main__", client)  # type: ignore[name-defined]
    exec(loader.get_code("__main__"), {"__name__": "__main__", "__file__": client})
