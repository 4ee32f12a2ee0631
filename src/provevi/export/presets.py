"""What each well-known backend wants, and where its own tools keep its address and keys."""

import netrc
import os
from collections.abc import Callable, Sequence
from urllib.parse import urlsplit

from provevi.config import Backend
from provevi.errors import WrongCall
from provevi.export import urls
from provevi.export.endpoints import basic

Ask = Callable[[str], str]  # For a secret, by the name of the variable that could have held it.


class Preset:
    """As it stands, any backend that takes OTLP."""

    title = "The backend"
    url = ""
    path = urls.TRACES
    url_variables: Sequence[str] = ()
    project_variables: Sequence[str] = ()
    key_headers: Sequence[str] = ("authorization",)
    takes_json = True
    takes_logs = True
    old_cache_name_only = False
    openinference = False
    most_text_bytes: int | None = None

    def settings(self, url: str | None, project: str | None) -> Backend:
        """Fill in from the environment what the user hasn't said."""
        if url:
            urls.check(url, "--url")
        elif name := _first_set(self.url_variables):
            url = urls.check(_value(name), name)
        return Backend(url or self.url, project=project or _value(*self.project_variables) or None)

    def spans_url(self, url: str) -> str:
        return urls.with_path(url, self.path)

    def key(self, url: str, ask: Ask) -> dict[str, str]:
        """Return the headers that sign in."""
        return {}

    def headers(self, project: str | None) -> dict[str, str]:
        return {}

    def resource(self, project: str | None) -> dict[str, str]:
        return {}

    def is_at(self, url: str) -> bool:
        return False


class Phoenix(Preset):
    title = "Phoenix"
    url = "http://localhost:6006"
    url_variables = ("PHOENIX_COLLECTOR_ENDPOINT",)
    project_variables = ("PHOENIX_PROJECT", "PHOENIX_PROJECT_NAME")
    takes_json = takes_logs = False
    openinference = True

    def key(self, url: str, ask: Ask) -> dict[str, str]:
        key = _value("PHOENIX_API_KEY")
        return {"authorization": f"Bearer {key}"} if key else {}

    def headers(self, project: str | None) -> dict[str, str]:
        # The server would read other letters as Latin-1. The resource has the name in any case.
        return {"x-project-name": project} if project and project.isascii() else {}

    def resource(self, project: str | None) -> dict[str, str]:
        return {"openinference.project.name": project} if project else {}


class Langfuse(Preset):
    title = "Langfuse"
    url = "https://cloud.langfuse.com"
    path = "/api/public/otel/v1/traces"
    url_variables = ("LANGFUSE_BASE_URL", "LANGFUSE_HOST")
    takes_logs = False
    old_cache_name_only = True  # It would count the new name on top of the input.

    def key(self, url: str, ask: Ask) -> dict[str, str]:
        names = ("LANGFUSE_PUBLIC_KEY", "LANGFUSE_SECRET_KEY")
        return {"authorization": basic(*(_value(name) or ask(name) for name in names))}

    def headers(self, project: str | None) -> dict[str, str]:
        return {"x-langfuse-ingestion-version": "4"}  # Or spans show up to ten minutes late.

    def is_at(self, url: str) -> bool:
        return urlsplit(url).path.endswith(self.path)


class Jaeger(Preset):
    title = "Jaeger"
    url = "http://localhost:4318"
    takes_logs = False


class Honeycomb(Preset):
    title = "Honeycomb"
    url = "https://api.honeycomb.io"
    url_variables = ("HONEYCOMB_API_ENDPOINT",)
    project_variables = ("HONEYCOMB_DATASET",)
    key_headers = ("x-honeycomb-team",)
    most_text_bytes = 64_000

    def key(self, url: str, ask: Ask) -> dict[str, str]:
        return {"x-honeycomb-team": _value("HONEYCOMB_API_KEY") or ask("HONEYCOMB_API_KEY")}

    def headers(self, project: str | None) -> dict[str, str]:
        return {"x-honeycomb-dataset": project} if project else {}

    def is_at(self, url: str) -> bool:
        return urls.origin(url)[1].endswith(".honeycomb.io")


class Weave(Preset):
    title = "Weave"
    url = "https://api.wandb.ai"
    path = "/traces/agents/otel/v1/traces"
    url_variables = ("WANDB_BASE_URL",)
    project_variables = ("WEAVE_PROJECT", "WANDB_PROJECT")
    key_headers = ("authorization", "wandb-api-key")
    takes_json = takes_logs = False

    _CLOUD = "https://trace.wandb.ai"
    _AGENTS = "/agents/otel/v1/traces"

    def settings(self, url: str | None, project: str | None) -> Backend:
        found = super().settings(url, project)
        project = found.project
        if project and "/" not in project and (team := _value("WANDB_ENTITY")):
            project = f"{team}/{project}"
        self.resource(project)  # Say what is missing before asking for a key.
        return Backend(found.url, project=project)

    def spans_url(self, url: str) -> str:
        """W&B's cloud has a host for traces. A server of one's own has them under `/traces`."""
        if urls.origin(url) == urls.origin(self.url):
            return self._CLOUD + self._AGENTS
        is_cloud = urls.origin(url) == urls.origin(self._CLOUD)
        return urls.with_path(url, self._AGENTS if is_cloud else self.path)

    def key(self, url: str, ask: Ask) -> dict[str, str]:
        host = urlsplit(self.url if urls.origin(url) == urls.origin(self._CLOUD) else url).netloc
        key = _value("WANDB_API_KEY") or _netrc_password(host) or ask("WANDB_API_KEY")
        return {"authorization": basic("api", key)}

    def headers(self, project: str | None) -> dict[str, str]:
        return {"project_id": project or ""}

    def resource(self, project: str | None) -> dict[str, str]:
        team, _, name = (project or "").partition("/")
        if not team or not name or "/" in name:
            raise WrongCall(
                "Weave drops spans that name no project. "
                "Set WEAVE_PROJECT or pass --project, as TEAM/PROJECT."
            )
        return {"wandb.entity": team, "wandb.project": name}


PLAIN = Preset()
PRESETS = {
    preset.title.lower(): preset
    for preset in (Phoenix(), Langfuse(), Jaeger(), Honeycomb(), Weave())
}


def named(name: str | None) -> Preset:
    if name is not None and name not in PRESETS:
        raise WrongCall(f"The preset must be one of {', '.join(PRESETS)}.")
    return PRESETS[name] if name else PLAIN


def recognised(url: str) -> Preset:
    """A backend that is given by its address still has its limits."""
    return next((preset for preset in PRESETS.values() if preset.is_at(url)), PLAIN)


def _first_set(names: Sequence[str]) -> str | None:
    return next((name for name in names if os.environ.get(name, "").strip()), None)


def _value(*names: str) -> str:
    return os.environ[name].strip() if (name := _first_set(names)) else ""


def _netrc_password(host: str) -> str | None:
    """The file's `default` entry is passed over: it wasn't meant for this host."""
    path = os.path.expanduser(_value("NETRC") or "~/.netrc")
    try:
        entry = netrc.netrc(path).hosts.get(host)
    except FileNotFoundError:
        return None
    except (OSError, ValueError, netrc.NetrcParseError):  # Its message may quote a password.
        raise WrongCall(f"{path} can't be read as a netrc file.") from None
    return entry[2] if entry else None
