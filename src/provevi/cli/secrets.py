"""The `secrets` command."""

import click

from provevi.cli import options, output
from provevi.model import wording
from provevi.model.secrets import Secret, SecretList, Sighting
from provevi.model.views import Filters

SEEN = {True: ("yes", "red"), None: ("unknown", "yellow"), False: ("no", "green")}


@click.command()
@click.argument("fingerprint", required=False)
@options.filters
@options.as_json
def secrets(fingerprint: str | None, filters: Filters, as_json: bool) -> None:
    """List the secrets that passed through sessions, to know what to rotate.

    With a FINGERPRINT, or its start, show where that one entered each session.
    """
    from provevi.api.secrets import secrets

    with output.opened() as store:
        found = secrets(store, filters, fingerprint)
    if as_json:
        return output.print_json(found)
    return _list(found) if fingerprint is None else _one(found.secrets[0])


def _list(found: SecretList) -> None:
    from provevi.cli.views.screen import Cell, line, table, text

    header = ["KIND", "FINGERPRINT", "MODEL SAW", ">SESSIONS", "FIRST", "IN", "WHERE"]
    rows: list[list[Cell]] = [
        [
            secret.kind,
            text(secret.fingerprint, "bold"),
            text(*SEEN[secret.seen_by_model]),
            f"{len(secret.sessions):,}",
            wording.age(secret.first.at),
            text(_session(secret.first), "cyan"),
            f"{secret.beside}… in {secret.first.where}" if secret.beside else secret.first.where,
        ]
        for secret in found.secrets
    ]
    if rows:
        table(header, rows)
        line()
        line(text("The store holds only placeholders, but the agents' own files have the", "dim"))
        line(text("secrets. Rotate them. `provevi secrets FINGERPRINT` follows one.", "dim"))
    else:
        line("No secret was found.")
    if not found.redacting:
        line(text("privacy.redact is off, so secrets in new records aren't listed.", "yellow"))


def _one(secret: Secret) -> None:
    from provevi.cli.views.screen import Cell, line, table, text

    line(
        text(f"{secret.kind} {secret.fingerprint}", "bold"), secret.beside and f"  {secret.beside}…"
    )
    line("A model saw it: ", text(*SEEN[secret.seen_by_model]), "\n")
    rows: list[list[Cell]] = [
        [text(_session(each), "cyan"), wording.age(each.at), each.activity or "", each.where]
        for each in secret.sightings or ()
    ]
    table(["SESSION", "WHEN", "ACTIVITY", "WHERE"], rows)


def _session(sighting: Sighting) -> str:
    return wording.short_id(sighting.session) if sighting.session else wording.UNKNOWN
