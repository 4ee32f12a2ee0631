"""Install the peers by package name, each in a folder of its own."""

import subprocess
import sys

from tests.live.sandbox import CACHE

PYPI = {
    "agent-pd": "0.2.0",
    "agentsview": "0.46.1",
    "aileron": "0.1.6",
    "arize-phoenix": "20.26.1",
    "claude-code-log": "1.7.0",
    "witness-log": "0.6.1",
}
NPM = {"ccusage": "20.0.24"}
VERSIONS = PYPI | NPM
# Phoenix fails to start beside a newer SDK. It imports little of its 600 MB, and compiles that.
PIP_WORDS = {"arize-phoenix": ["opentelemetry-sdk==1.44.0", "--no-compile"]}


def folder(name):
    python = "-py{}.{}".format(*sys.version_info) if name in PYPI else ""
    return CACHE / "peers" / f"{name}-{VERSIONS[name]}{python}"


def install(name):
    target = folder(name)
    if (target / ".installed").exists():
        return
    print(f"Installing {name} {VERSIONS[name]}", file=sys.stderr)
    if name in PYPI:
        # Without pip comes no setuptools, whose start-up file would slow the peer's every run.
        _run(sys.executable, "-m", "venv", "--clear", "--without-pip", target)
        pip = [sys.executable, "-m", "pip", "--python", target, "--disable-pip-version-check"]
        _run(*pip, "install", "--quiet", f"{name}=={VERSIONS[name]}", *PIP_WORDS.get(name, ()))
    else:
        flags = ["--silent", "--ignore-scripts", "--no-package-lock", "--prefix", target]
        _run("npm", "install", *flags, f"{name}@{VERSIONS[name]}")
        for program in target.glob(f"node_modules/@{name}/*/bin/{name}"):
            program.chmod(0o755)  # Its launcher, which is left out of the timings, would do this.
    (target / ".installed").touch()


def _run(*command):
    subprocess.run(command, stdout=sys.stderr, check=True)


if __name__ == "__main__":
    install(sys.argv[1])
