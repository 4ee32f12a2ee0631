"""Where Codex's settings are, and what they say when Codex reads them."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from provevi.agents.codex.settings.handlers import EVENTS
from provevi.model import commented_json
from provevi.model.plans import Settings, table

SYSTEM_FOLDER = Path("/etc/codex")
CONFIG, HOOKS = "config.toml", "hooks.json"
HANDLER_TYPES = ("command", "mcp_tool", "prompt", "agent")

Layers = dict[Path, Settings]


def home() -> Path:
    """As Codex spells it, which matters to trust: links are followed only in the variable."""
    named = os.environ.get("CODEX_HOME")
    return Path(os.path.realpath(named) if named else os.path.abspath(Path.home() / ".codex"))


def requirements() -> Path:
    return SYSTEM_FOLDER / "requirements.toml"


def enforced_config() -> Path:
    return SYSTEM_FOLDER / "managed_config.toml"


def profiles() -> list[Path]:
    return sorted(home().glob(f"?*.{CONFIG}"))


def layers() -> Layers:
    """The settings that apply in every project, lowest precedence first."""
    paths = (SYSTEM_FOLDER / CONFIG, home() / CONFIG, enforced_config())
    return {path: load(path) for path in paths}


def repository(folder: Path) -> tuple[Path, Path]:
    """Return the top of the work tree, and of its main checkout. Outside git, both are `folder`."""
    top = next((up for up in (folder, *folder.parents) if os.path.exists(up / ".git")), folder)
    with suppress(OSError, ValueError):
        linked = (top / (top / ".git").read_text().removeprefix("gitdir:").strip()).resolve()
        if linked.parent.name == "worktrees":
            return top, linked.parents[2]
    return top, top


def project_folder(project: Path) -> Path:
    """A linked work tree gets its hooks from the main checkout."""
    top, main = repository(project.absolute())
    return main / project.absolute().relative_to(top) / ".codex"


def is_trusted(project: Path) -> bool:
    projects = {k: v for layer in layers().values() for k, v in table(layer, "projects").items()}
    folders = (project.absolute(), *repository(project.absolute()))
    levels = (table(projects, str(folder)).get("trust_level") for folder in folders)
    return next(filter(None, levels), None) == "trusted"


def hooks_switched_off(project: Path | None = None) -> Path | None:
    """Return the file that turns all hooks off, managed ones too."""
    found = list(layers().items())
    if project and is_trusted(project):
        found.insert(-1, (path := project / ".codex" / CONFIG, load(path)))
    for path, settings in reversed([*found, (requirements(), load(requirements()))]):
        features = table(settings, "features")
        if isinstance(switch := features.get("hooks", features.get("codex_hooks")), bool):
            return None if switch else path
    return None


def allows_only_managed_hooks() -> bool:
    return load(requirements()).get("allow_managed_hooks_only") is True


def load(path: Path) -> Settings:
    """Return nothing for a file that is missing, or that Codex can't read either."""
    return read(path) or {}


def read(path: Path) -> Settings | None:
    """Return None for a file that is there, and can't be read."""
    with suppress(OSError, ValueError, RecursionError):
        if not path.is_file():
            return {}
        if path.suffix == ".toml":
            return parse_toml(commented_json.read(path).decode("utf-8-sig"))
        return table(json.loads(commented_json.read(path).decode()))
    return None


def parse_toml(text: str) -> Settings:
    """Codex takes TOML 1.1, which `tomllib` doesn't. Raise ValueError for anything else."""
    import tomlkit
    from tomlkit.exceptions import TOMLKitError

    try:
        return tomlkit.parse(text).unwrap()
    except TOMLKitError as error:
        raise ValueError(error) from error


def why_dropped(path: Path) -> str | None:
    """Say what makes Codex drop a whole hooks.json."""
    if not os.path.isfile(path):
        return None
    try:
        text = commented_json.read(path).decode()
        if text.startswith("\ufeff"):
            return "it starts with a byte-order mark"
        return next(_faults(json.loads(text)), None) if text.strip() else None
    except (OSError, ValueError, RecursionError):
        return "it is not plain JSON, without comments"


def _faults(settings: object) -> Iterator[str]:
    for name in sorted(table(settings).keys() - {"hooks", "description"}):
        yield f"it has the unknown key {name}"
    for event in EVENTS:
        groups = table(settings, "hooks").get(event, [])
        if not isinstance(groups, list) or not all(map(_is_group, groups)):
            yield f"a hook for {event} has an unknown type, no command, or a bad timeout"


def _is_group(group: object) -> bool:
    handlers = group.get("hooks", []) if isinstance(group, dict) else None
    return isinstance(handlers, list) and all(_is_handler(table(each)) for each in handlers)


def _is_handler(handler: Settings) -> bool:
    timeout = handler.get("timeout")
    return (
        handler.get("type") in HANDLER_TYPES
        and (handler["type"] != "command" or isinstance(handler.get("command"), str))
        and (timeout is None or (type(timeout) is int and timeout >= 0))
    )
