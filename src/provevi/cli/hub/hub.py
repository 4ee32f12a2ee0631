"""The commands that run a hub, on its own machine."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

import click

from provevi.cli import options, output
from provevi.cli.hub import keeping, members, moving
from provevi.errors import WrongCall

if TYPE_CHECKING:
    from provevi.hub.hub import Hub
    from provevi.web.hub.address import Address

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
RATE = click.FloatRange(0.001, 1e6)


@click.group()
def hub() -> None:
    """Run a team's hub, and manage its members."""


@hub.command()
@click.option("--port", type=click.IntRange(0, 65535), help="4380 by default. 0 is any free one.")
@click.option("--host", default="127.0.0.1", metavar="ADDRESS", help="Beyond loopback, with TLS.")
@click.option("--public-url", metavar="URL", help="The https address that members use.")
@click.option("--certificate", type=FILE, help="The hub's TLS certificate chain, as PEM.")
@click.option("--key", type=FILE, help="Its private key.")
@click.option("--behind-proxy", is_flag=True, help="A proxy ends TLS, and alone reaches the port.")
@click.option("--workers", type=click.IntRange(1, 64), help="For ingest. One a core, up to 8.")
@click.option("--member-requests", type=RATE, help="A member's requests a second. 100 by default.")
@click.option("--member-megabytes", type=RATE, help="A member's MB a second. 10 by default.")
@options.as_json
def serve(
    port: int | None,
    host: str,
    public_url: str | None,
    certificate: Path | None,
    key: Path | None,
    behind_proxy: bool,
    workers: int | None,
    member_requests: float | None,
    member_megabytes: float | None,
    as_json: bool,
) -> None:
    """Run the hub in the foreground. The first start makes an admin."""
    from provevi.hub.hub import default_folder
    from provevi.web.hub import serving
    from provevi.web.hub.address import PORT, Address
    from provevi.web.hub.limiting import Rates

    if bool(certificate) != bool(key):
        raise WrongCall("Give --certificate and --key together.")
    tls, usual = (certificate, key) if certificate and key else None, Rates()
    serving.serve(
        default_folder(),
        Address(PORT if port is None else port, host, public_url, bool(tls), behind_proxy),
        tls,
        workers or min(os.cpu_count() or 1, 8),
        Rates(member_requests or usual.requests, member_megabytes or usual.megabytes),
        lambda opened, address: _announce(opened, address, as_json),
    )


def _announce(opened: "Hub", address: "Address", as_json: bool) -> None:
    first = opened.members.add_first_admin()
    output.warn(*opened.settings.warnings())
    if as_json:
        admin = {"admin": first and first.member.name, "token": first and first.token}
        output.print_json({"url": address.url, "folder": str(opened.folder), **admin})
        return
    place = "PostgreSQL and a bucket" if opened.cluster else opened.folder
    output.tell(f"The hub is at {address.url}, and keeps its data in {place}.")
    if first:
        click.echo(f"The token of its admin, {first.member.name}, is shown only now:")
        click.echo(f"  {first.token}")
        click.echo("Add members with `provevi hub member add NAME`.")


@hub.command("config")
@click.argument("file", type=FILE, required=False)
@options.as_json
def configure(file: Path | None, as_json: bool) -> None:
    """Show the settings that hold for everyone, or replace them with a TOML file."""
    from provevi.hub import settings

    given = settings.chosen(file) if file else None
    with members.opened(create=bool(file)) as opened:
        if given is not None:
            opened.settings.set(given)
        text = opened.settings.text().decode(errors="replace")
    if as_json:
        output.print_json({"config": text})
    else:
        click.echo("\n".join(map(output.safe, text.splitlines())) or "# The defaults apply.")


for command in (members.member, *keeping.COMMANDS, moving.move):
    hub.add_command(command)
