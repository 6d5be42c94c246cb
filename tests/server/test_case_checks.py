"""A set's cases are checked against their recordings while other writes go on."""

from contextlib import closing

import pytest

from relive.server.errors import Unsound
from relive.server.store import case_checks
from relive.server.store.projects import KeyPair, authenticate
from relive.server.store.scenario_sets import ItemFields
from relive.server.store.set_edit import edit_set
from tests.remote.shop import make_set, session
from tests.support.otlp_requests import ids


@pytest.fixture
def save_case(project, server, monkeypatch):
    """The case starts at the second turn. After each check, the next of `uploads` replaces its session."""

    def upload(*messages):
        project.api.put("/sessions/s/recording", json=session("s", *messages).to_dict()).raise_for_status()

    def save(*uploads):
        def checking(*arguments):
            problems = check(*arguments)
            if waiting:
                upload(*waiting.pop(0))
            return problems

        check, waiting = case_checks.case_problems, list(uploads)
        monkeypatch.setattr(case_checks, "case_problems", checking)
        case = ItemFields("a", metadata={"sourceSessionId": "s", "startAt": 1, "says": ["40"]})
        with closing(server.open_database()) as database:
            with database.read() as connection:
                own = authenticate(connection, KeyPair(*project.keys))
            edit_set(database, own, "shop", lambda edit: edit.save_item(case))
        assert not waiting

    make_set(project, "shop", {})
    upload("look A1", "look B2")
    return save


def test_no_write_waits_for_a_check_and_a_busy_session_is_still_saved(save_case, api):
    save_case(["look A1", "look C3"], ["look A1", "look D4"])
    assert ids(api, "/dataset-items") == ["a"]


def test_a_session_that_changes_after_its_check_is_checked_again(save_case, api):
    with pytest.raises(Unsound, match="start_at is 1"):
        save_case(["look A1"])
    assert ids(api, "/dataset-items") == []
