from dataclasses import replace

import pytest

import relive
from tests.support.accepting import Desk, Hotel, command, connected
from tests.support.scripted_model import ScriptedModel


@pytest.fixture(scope="session")
def desk_model():
    with ScriptedModel() as server:
        yield connected(server)


@pytest.fixture
def desk(desk_model):
    return Desk(Hotel(), desk_model)


@pytest.fixture
def folder(desk, tmp_path):
    return desk.pinned(tmp_path / "suite")


@pytest.fixture
def accept(desk, folder):
    """Runs `accept --yes` on the folder, with the agent changed by the keywords."""
    return lambda *flags, **changes: command(
        "accept", folder, "--yes", *flags, agent=replace(desk, **changes)
    )


@pytest.fixture
def offline(desk, folder):
    """The verdicts under the recorded model."""
    return lambda **changes: relive.suite(folder).run(replace(desk, **changes), model="recorded").results
