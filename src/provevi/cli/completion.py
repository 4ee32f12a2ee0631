"""The `completion` command, and the answers to the scripts that it prints."""

import os
import re
from collections.abc import Callable, Iterable

import click
from click import shell_completion
from click.shell_completion import CompletionItem

from provevi.cli.main import Commands, cli
from provevi.model.wording import mark_invisible

VARIABLE = "_PROVEVI_COMPLETE"
MOST_SESSIONS = 50
ABOUT_CHARACTERS = 60
BASH_LISTS = "63"  # As COMP_TYPE: the candidates are only shown, and none can be inserted.

# Shells insert a candidate unquoted, and a session's id is recorded text.
_PLAIN_NAME = re.compile(r"\w[\w.-]*", re.ASCII)

_BASH = """\
%(complete_func)s() {
    local type value
    COMPREPLY=()
    while IFS=, read -r type value; do
        case $type in
            dir) compopt -o dirnames ;;
            file) compopt -o default ;;
            plain) COMPREPLY+=("$value") ;;
        esac
    done < <(env COMP_WORDS="${COMP_LINE:0:COMP_POINT}" COMP_TYPE="$COMP_TYPE" \\
        %(complete_var)s=bash_complete "$1" 2>/dev/null)
}

complete -o nosort -F %(complete_func)s %(prog_name)s 2>/dev/null ||
    complete -F %(complete_func)s %(prog_name)s
"""


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(shell: str) -> None:
    """Print the script that completes commands in a shell.

    \b
    bash, in ~/.bashrc:  eval "$(provevi completion bash)"
    zsh, in ~/.zshrc:    eval "$(provevi completion zsh)"
    fish, once:          provevi completion fish > ~/.config/fish/completions/provevi.fish
    """
    answer(f"{shell}_source")


def answer(instruction: str) -> int:
    """Do what a script asks for in `VARIABLE`, and return the exit status."""
    for shell in (_Bash, _Zsh, _Fish):
        shell_completion.add_completion_class(shell)
    commands = _Completing(params=cli.params, context_settings=cli.context_settings)
    return shell_completion.shell_complete(commands, {}, "provevi", VARIABLE, instruction)


class _Bash(shell_completion.BashComplete):
    """Click's own shows no descriptions, and stumbles over `--option=value`."""

    source_template = _BASH

    def source(self) -> str:
        return self.source_template % self.source_vars()

    def get_completion_args(self) -> tuple[list[str], str]:
        # The mark keeps the last word in being when it is empty.
        *before, last = shell_completion.split_arg_string(os.environ["COMP_WORDS"] + "\0")
        return before[1:], last.removesuffix("\0")

    def complete(self) -> str:
        items = self.get_completions(*self.get_completion_args())
        if len(items) < 2 or os.environ.get("COMP_TYPE") != BASH_LISTS:
            return "\n".join(map(self.format_completion, items))
        width = max(len(item.value) for item in items)
        return "\n".join(f"plain,{i.value:{width}}  {i.help or ''}".rstrip() for i in items)


class _WholeWords(shell_completion.ShellComplete):
    """For the shells in which a candidate replaces all of `--option=value`."""

    def get_completions(self, args: list[str], incomplete: str) -> list[CompletionItem]:
        items = super().get_completions(args, incomplete)
        option, equals, _ = incomplete.partition("=")
        for item in items if equals and option.startswith("--") else ():
            item.value = f"{option}={item.value}"
        return items


class _Zsh(_WholeWords, shell_completion.ZshComplete):
    pass


class _Fish(_WholeWords, shell_completion.FishComplete):
    def format_completion(self, item: CompletionItem) -> str:
        """Its script parts the fields at commas."""
        item.help = item.help and item.help.replace(",", "")
        return super().format_completion(item)


class _Completing(Commands):
    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if command := super().get_command(ctx, cmd_name):
            _add_suggestions(command)
        return command


def _add_suggestions(command: click.Command) -> None:
    """A parameter gets them by what the help calls it, so no command has to ask."""
    for parameter in command.params:
        name = (parameter.metavar or parameter.name or "").strip("[]").partition("[")[0].upper()
        if name in _SUGGESTIONS and parameter.type is click.STRING:
            parameter.type = _Suggesting(_SUGGESTIONS[name])
        elif parameter.type.name == "Path":
            parameter.type = _Suggesting(_SUGGESTIONS["FILE"])
    for inner in command.commands.values() if isinstance(command, click.Group) else ():
        _add_suggestions(inner)


class _Suggesting(click.types.StringParamType):
    def __init__(self, suggest: Callable[[str], list[CompletionItem]]) -> None:
        self._suggest = suggest

    def shell_complete(
        self, ctx: click.Context, param: click.Parameter, incomplete: str
    ) -> list[CompletionItem]:
        return self._suggest(incomplete)


def _sessions(start: str) -> list[CompletionItem]:
    from provevi.api import completing
    from provevi.home import Home

    found = [("last", "The latest session"), *completing.sessions(Home.find())]
    # Only the list with "last" is cut, or the shell might insert what just the rest share.
    return _items(found, start)[: None if start else MOST_SESSIONS]


def _agents(start: str) -> list[CompletionItem]:
    from provevi.api import completing

    return _items(completing.agents(), start)


def _items(found: Iterable[tuple[str, str]], start: str) -> list[CompletionItem]:
    return [
        CompletionItem(name, help=_described(about))
        for name, about in found
        if name.startswith(start) and _PLAIN_NAME.fullmatch(name)
    ]


def _described(about: str) -> str:
    return mark_invisible(" ".join(about.split()))[:ABOUT_CHARACTERS]


_SUGGESTIONS: dict[str, Callable[[str], list[CompletionItem]]] = {
    "SESSION": _sessions,
    "AGENT": _agents,
    "FILE": lambda start: [CompletionItem(start, "file")],
    "FOLDER": lambda start: [CompletionItem(start, "dir")],
}
