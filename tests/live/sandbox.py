"""Run a command as a throwaway user would, on Linux.

It gets a scratch home, an empty environment, its own processes, a copy-on-write /etc, and no
network but its own loopback. Whatever it starts ends with it. A Node script anywhere in that home
can import the packages of package.json. This keeps accidents out; it is no jail for hostile code.
"""

import os
import pwd
import subprocess
import sys
import time
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
CACHE = CHECKOUT / ".cache"
HOME = Path("/home/sandbox")
STORE = HOME / "provevi"
PROJECT = HOME / "project"
PROGRAMS = f"{Path(sys.executable).parent}:{CACHE}/bin"
ENVIRONMENT = {
    "IN_SANDBOX": "1",
    "HOME": str(HOME),
    "PROVEVI_HOME": str(STORE),
    "PATH": f"{PROGRAMS}:/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin",
    "LANG": "C.UTF-8",
    "TERM": "xterm-256color",
}
# Other people's settings and history, and sockets, which a network namespace doesn't hide.
HIDDEN = ("/home", "/root", "/tmp", "/run")
MANAGED_SETTINGS = (Path("/etc/claude-code"), Path("/etc/codex"), Path("/etc/gemini-cli"))


def is_inside():
    return "IN_SANDBOX" in os.environ


def run(home, command, **options):
    """Like `subprocess.run`, in the checkout, with the folder `home` appearing as `HOME`."""
    namespaces = ["--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
    if os.geteuid():
        namespaces.append("--map-root-user")
    real_home = pwd.getpwuid(os.geteuid()).pw_dir
    enter = [sys.executable, "-I", __file__, home, real_home]
    return subprocess.run(["unshare", *namespaces, *enter, *command], env=ENVIRONMENT, **options)


def make_project():
    """The small project that every agent works in."""
    PROJECT.mkdir(exist_ok=True)
    (PROJECT / "README.md").write_text("# stats\n\nSmall helpers for lists of numbers.\n")


def wait_for(condition, what, seconds=40, pause=0.1):
    """Return the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(pause)
    return value


def _needed_folders():
    """The checkout, Node and the interpreter, with each link that leads to it."""
    folders, program = {CHECKOUT, Path(sys.prefix), Path(sys.base_prefix)}, Path(sys.executable)
    if (node := CACHE / "bin/node").exists():  # The benchmarks do without.
        folders.add(node.resolve().parent)
    while program.is_symlink():
        program = Path(os.path.normpath(program.parent / program.readlink()))
        folders.add(program.parent)
    return sorted(folders)


def _mount_empty(folder):
    subprocess.run(["mount", "-n", "-t", "tmpfs", "none", folder], check=True)


def _cover_etc():
    """Send all changes to the private /run, and start with no administrator's settings."""
    changes, scratch = Path("/run/etc/changes"), Path("/run/etc/scratch")
    changes.mkdir(parents=True)
    scratch.mkdir()
    # A container mounts its own on top of /etc, where an overlay doesn't look.
    (changes / "hosts").write_text("127.0.0.1 localhost\n")
    for folder in MANAGED_SETTINGS:
        (changes / folder.name).mkdir()
    layers = f"lowerdir=/etc,upperdir={changes},workdir={scratch}"
    subprocess.run(["mount", "-n", "-t", "overlay", "-o", layers, "none", "/etc"], check=True)
    for folder in MANAGED_SETTINGS:
        _mount_empty(folder)


def _enter(home, real_home, *command):
    hidden = sorted({Path(name) for name in (*HIDDEN, real_home)} - {Path("/")})
    needed = [path for path in _needed_folders() if any(map(path.is_relative_to, hidden))]
    # Opened now, as their paths are about to be covered.
    kept = {HOME: os.open(home, os.O_PATH)} | {path: os.open(path, os.O_PATH) for path in needed}
    for folder in filter(Path.is_dir, hidden):
        _mount_empty(folder)
    _cover_etc()
    for folder, descriptor in kept.items():
        folder.mkdir(parents=True, exist_ok=True)
        bind = ["mount", "-n", "--no-canonicalize", "--rbind", f"/proc/self/fd/{descriptor}"]
        subprocess.run([*bind, folder], pass_fds=[descriptor], check=True)
    (HOME.parent / "node_modules").symlink_to(CACHE / "agents/node_modules")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    os.chdir(CHECKOUT)
    # The shell stays as process 1, so orphans are reaped and signals work as they do outside.
    os.execvp("sh", ["sh", "-c", '"$@"; exit $?', "sh", *command])


if __name__ == "__main__":
    if os.getpid() != 1:
        sys.exit("Use sandbox.run(): outside its namespaces, this would cover real folders.")
    _enter(*sys.argv[1:])
