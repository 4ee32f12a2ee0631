"""Settings: defaults, then `config.toml` in the store, then the environment."""

import os
import re
from collections.abc import Iterator
from datetime import tzinfo
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from provevi.errors import ProveviError

Dollars = Annotated[float, Meta(ge=0, le=1e9)]

VARIABLES = {
    "recorder.port": "PROVEVI_PORT",
    "recorder.debug": "PROVEVI_DEBUG",
    "usage.timezone": "PROVEVI_TIMEZONE",
}
_PRIVACY_WORDS = re.compile("privacy|exclude|pattern", re.IGNORECASE)


class ConfigError(ProveviError):
    pass


class Section(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Privacy(Section, frozen=True):
    redact: bool = True
    patterns: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for folder in self.exclude:
            if not os.path.isabs(os.path.expanduser(folder)):
                raise ValueError(f"the excluded folder {folder!r} must start with / or ~")


class Recorder(Section, frozen=True):
    port: Annotated[int, Meta(ge=1, le=65535)] | None = None
    debug: bool = False


class Usage(Section, frozen=True):
    timezone: str | None = None

    def zone(self) -> tzinfo | None:
        """Return the zone in which days are cut. None is the machine's own."""
        if not self.timezone:
            return None
        import zoneinfo

        try:
            return zoneinfo.ZoneInfo(self.timezone)
        except (KeyError, ValueError, OSError):
            raise ConfigError(
                f"`usage.timezone` is {self.timezone!r}, and no zone such as Europe/Paris or UTC."
            ) from None


class Price(Section, frozen=True):
    """US dollars for a million tokens, and for a thousand web searches."""

    input: Dollars
    output: Dollars
    cache_read: Dollars | None = None
    cache_write: Dollars | None = None
    cache_write_1h: Dollars | None = None
    web_searches: Dollars | None = None


class Config(Section, frozen=True):
    privacy: Privacy = Privacy()
    recorder: Recorder = Recorder()
    usage: Usage = Usage()
    prices: dict[str, Price] = {}


class Setting(Struct, frozen=True):
    name: str
    value: Any
    source: str  # "default", the file's path, or a variable's name.


def load(path: Path) -> Config:
    values = _read(path)
    config = _check(values, str(path))
    for name, variable in VARIABLES.items():
        if value := os.environ.get(variable):
            section, key = name.split(".")
            values.setdefault(section, {})[key] = value
            config = _check(values, variable)
    return config


def load_privacy(path: Path) -> Privacy:
    """Return the privacy rules even from a broken file, if the fault can't be in them."""
    try:
        values = _read(path)
    except ConfigError:
        if not path.is_file() or _PRIVACY_WORDS.search(path.read_text("latin-1").replace("\0", "")):
            raise
        return Privacy()
    rules = {"privacy": values.pop("privacy", {})}
    if _PRIVACY_WORDS.search(repr(values)):  # Perhaps they are in the wrong section.
        return _check(values | rules, str(path)).privacy
    return _check(rules, str(path)).privacy


def explain(path: Path) -> Iterator[Setting]:
    """Yield each setting with where its value came from."""
    written = _read(path)
    for section, values in msgspec.to_builtins(load(path)).items():
        for key, value in values.items():
            name = f"{section}.{key}"
            source = str(path) if key in written.get(section, {}) else "default"
            if name in VARIABLES and os.environ.get(VARIABLES[name]):
                source = VARIABLES[name]
            yield Setting(name, value, source)


def _read(path: Path) -> dict[str, Any]:
    if not path.exists():
        return {}
    import tomllib

    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError, RecursionError) as error:
        raise ConfigError(f"{path} can't be read as UTF-8 TOML: {error}") from error


def _check(values: dict[str, Any], source: str) -> Config:
    what, prices = "setting", values.get("prices")
    try:
        for model, price in prices.items() if isinstance(prices, dict) else ():
            what = f"price for {model}"  # msgspec's own message doesn't name a table's key.
            msgspec.convert(price, Price, strict=False)
        what = "setting"
        return msgspec.convert(values, Config, strict=False)
    except msgspec.ValidationError as error:
        raise ConfigError(f"{source} has a wrong {what}: {error}") from error
