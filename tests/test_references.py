"""The manual's commands, options, settings and variables are those of the code."""

import re
import tomllib

import click
import pytest

from provevi import config
from provevi.cli.main import cli
from tests.test_docs import MANUAL, README, ROOT, anchors, parsed

COMMANDS = (ROOT / "docs/reference/commands.md").read_text()
SETTINGS = (ROOT / "docs/reference/configuration.md").read_text()
SOURCE = "\n".join(path.read_text() for path in sorted(ROOT.glob("src/**/*.py")))


def commands(command=cli, name="provevi"):
    if not isinstance(command, click.Group):
        return {name: command}
    context, found = click.Context(command), {}
    for word in command.list_commands(context):
        found |= commands(command.get_command(context, word), f"{name} {word}")
    return found


def options_in(text):
    return set(re.findall(r"--[a-z][a-z-]*", text))


def section(page, heading):
    return page.partition(f"\n## {heading}\n")[2].partition("\n## ")[0]


def examples(*languages):
    for page in (README, *MANUAL):
        for token in parsed(page):
            if token.type == "fence" and token.info in languages:
                yield page, token.content


def test_the_reference_has_each_command_with_exactly_its_options():
    groups = {name.upper(): section(COMMANDS, name) for name in ("Filters", "Sending")}
    synopses, known = re.findall(r"^\| `(provevi .*?)` \|", COMMANDS, re.MULTILINE), commands()
    assert len(synopses) == len(known)
    for name, command in known.items():
        (synopsis,) = (each for each in synopses if f"{each} ".startswith(f"{name} "))
        listed = options_in(re.sub("|".join(groups), lambda found: groups[found[0]], synopsis))
        spellings = [
            {*option.opts, *option.secondary_opts}
            for option in command.params
            if isinstance(option, click.Option)
            and not option.hidden
            and "--json" not in option.opts
        ]
        assert [each for each in spellings if not each & listed] == [], name
        assert listed - set().union(*spellings) == set(), name


def test_each_example_names_a_command_and_options_that_exist():
    known, tried = commands(), 0
    for page, text in examples("console", "sh", "yaml"):
        calls = r"(?:^|\$ |\$\(|\| |&& |; |run: |/)(provevi [a-z][^|&;)\n]*)"
        for call in re.findall(calls, text.replace("\\\n", ""), re.MULTILINE):
            names = [name for name in known if f"{call} ".startswith(f"{name} ")]
            assert names, f"{page.name}: {call}"
            real = {o for each in known[names[0]].params for o in each.opts + each.secondary_opts}
            assert options_in(re.split(" -- |#", call)[0]) <= real, f"{page.name}: {call}"
            tried += 1
    assert tried > 100


@pytest.mark.parametrize(
    ("heading", "tables"),
    [
        ("Destinations", [config.Backend]),
        ("Anchors", [config.FolderAnchor, config.TimestampAnchor, config.WitnessAnchor]),
    ],
)
def test_the_reference_has_exactly_the_keys_of_each_table(heading, tables):
    cells = re.findall(r"^\| (`.*?) \|", section(SETTINGS, heading), re.MULTILINE)
    keys = {key for table in tables for key in table.__struct_fields__}
    assert set(re.findall(r"`(\w+)`", " ".join(cells))) - {"kind"} == keys


def test_the_reference_has_exactly_the_settings_and_the_variables():
    defaults, names = config.Config(), set()
    for name in defaults.__struct_fields__:
        keys = getattr(getattr(defaults, name), "__struct_fields__", ["NAME"])
        names |= {f"{name}.{key}" for key in keys}
    listed = re.findall(r"^\| `(\S+)` \|", SETTINGS.partition("\n## ")[0], re.MULTILINE)
    assert {name.replace("MODEL", "NAME") for name in listed} == names
    assert [key for key in config.Price.__struct_fields__ if f"`{key}`" not in SETTINGS] == []
    variables = re.compile(r"PROVEVI_[A-Z_]+")
    assert set(variables.findall(section(SETTINGS, "Variables"))) == set(variables.findall(SOURCE))


def test_each_example_of_a_config_file_loads(tmp_path):
    path, sections = tmp_path / "config.toml", set()
    for _, text in examples("toml"):
        if names := tomllib.loads(text).keys() - {"project", "otel"}:  # Other programs' files.
            path.write_text(text)
            list(config.explain(path))
            for name, table in config.load_anchors(path).items():
                config.anchor(name, table, path)
            sections |= names
    assert sections == set(config.Config.__struct_fields__)


def test_each_page_that_the_source_names_exists():
    for page, anchor in re.findall(r"(docs/[\w/-]+\.md)(?:#([\w-]+))?", SOURCE):
        assert (ROOT / page).is_file()
        assert not anchor or anchor in anchors(ROOT / page)
