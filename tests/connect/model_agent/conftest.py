import pytest

import relive
from tests.connect.model_agent.shop import clerk
from tests.support.scripted_model import ScriptedModel


@pytest.fixture
def model():
    with ScriptedModel(clerk) as scripted:
        yield scripted


@pytest.fixture
def agent(model):
    return relive.ModelAgent("small", url=model.openai_url)
