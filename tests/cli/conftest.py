import pytest

from tests.support.commands import relive


@pytest.fixture
def shop(tmp_path):
    """A working directory with the demo's suite in `suite`, and a way to run commands in it."""
    from relive.authoring.pin import pin
    from relive.cli.demo import record_conversations

    pin(record_conversations(), tmp_path / "suite")
    return lambda *arguments, **options: relive(*arguments, cwd=tmp_path, **options)
