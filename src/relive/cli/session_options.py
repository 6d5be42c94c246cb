"""The flags of the commands that read or write sessions."""

import click

format_option = click.option("--format", help="The files' format, if it is not recognised.")
redact_option = click.option(
    "--redact", multiple=True, metavar="KIND", help="Also mask email, phone, card, or a regex."
)
