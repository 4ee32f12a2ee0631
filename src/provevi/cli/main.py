"""The `provevi` command. Each subcommand's module loads only when it is called."""

import importlib

import click

import provevi
from provevi.cli import output
from provevi.errors import ProveviError, WrongCall

# Each heading of the help, and its commands with their modules.
SECTIONS: dict[str, dict[str, tuple[str, ...]]] = {
    "Record": {
        "recording": ("up", "status", "serve", "stop", "hook"),
        "running": ("run",),
        "streams": ("record",),
        "importing": ("import", "reindex"),
    },
    "Look": {
        "queries": ("sessions", "show"),
        "searching": ("search",),
        "usage": ("usage",),
        "objectives": ("objective",),
        "telemetry": ("telemetry",),
        "exporting": ("export",),
        "demo": ("demo",),
    },
    "Ask": {
        "context": ("context",),
        "approvals": ("approvals",),
        "blame": ("blame",),
        "secrets": ("secrets",),
    },
    "Send": {"destinations": ("destination",)},
    "Team": {"joining": ("join", "sync", "leave"), "hub.hub": ("hub",)},
    "Prove": {
        "audit": ("audit",),
        "verifying": ("verify",),
        "bundling": ("bundle",),
        "anchors": ("anchor",),
        "evidence": ("log", "checkpoint", "key", "prove"),
    },
    "Keep": {"backup": ("backup", "restore")},
    "Destroy": {"erasing": ("erase", "prune")},
    "Set up": {
        "setup": ("setup", "uninstall"),
        "health": ("doctor", "agents", "config"),
        "completion": ("completion",),
    },
}
MODULES = {
    name: module for part in SECTIONS.values() for module, names in part.items() for name in names
}


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in MODULES:
            return None
        members = vars(importlib.import_module(f"provevi.cli.{MODULES[cmd_name]}")).values()
        return next(m for m in members if isinstance(m, click.Command) and m.name == cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, part in SECTIONS.items():
            commands = [self.get_command(ctx, name) for names in part.values() for name in names]
            with formatter.section(heading):
                formatter.write_dl(
                    [(f"{c.name:11}", c.get_short_help_str(65)) for c in commands if c]
                )

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except Exception as error:
            if not (message := _explain(error)):
                raise
            output.fail(message)
            ctx.exit(2 if isinstance(error, WrongCall) else 1)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(provevi.__version__, prog_name="provevi")
def cli() -> None:
    """A flight recorder for coding agents. Start with `provevi up`."""


def run() -> None:
    cli(prog_name="provevi")


def _explain(error: Exception) -> str | None:
    if isinstance(error, ProveviError):
        return str(error)
    if isinstance(error, OSError):
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error}."
    if type(error).__module__ == "apsw":
        return f"The store can't be used: {error}. Run `provevi doctor`."
    return None
