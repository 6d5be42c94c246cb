"""A value that the recording masked, stored by a sandbox."""

import hashlib
import uuid
from collections import namedtuple

import pytest

from tests.sandbox.test_generated_values import run

Row = namedtuple("Row", "id password")
FORMS = {
    "field": lambda password: {"password": password},
    "text": lambda password: f"set to {password} today",
    "key": lambda password: {password: True},
    "hash": lambda password: hashlib.sha256(str(password).encode()).hexdigest(),
    "row": lambda password: [Row(str(uuid.uuid4()), password)],
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
@pytest.mark.parametrize(("one", "other"), [("dummy63Lynx", "dummy74Ibis"), (482913, 771204)])
def test_it_is_bound_in_the_end_state(form, one, other):
    def world():
        state = {"ann": form("dummy00Old"), "bo": form("dummy00Old")}

        def set_password(user, password, notify=False):
            state[user] = form(password)

        return {"set_password": set_password}, state

    def setting(*pairs, **more):
        return lambda tools: [tools["set_password"](user=u, password=p, **more) for u, p in pairs]

    assert run(
        world,
        setting(("ann", one), ("bo", other)),
        setting(("bo", other), ("ann", one), notify=True),
        setting(("ann", one), ("bo", one)),
        setting(("ann", one)),
        setting(("ann", ""), ("bo", other)),
        setting(),
    ) == ["PASS", "PASS", "FAIL", "FAIL", "FAIL", "FAIL"]
