"""Asking before a suite is changed."""

import click

from relive.data.errors import SuiteError


def confirm(question: str) -> bool:
    try:
        return click.confirm(question)
    except click.Abort:
        raise SuiteError("no answer was given, so nothing was changed; pass --yes in scripts") from None
