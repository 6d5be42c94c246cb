"""Frameworks that are too old, and adapters from other packages."""

from importlib import import_module, metadata

import pytest

import relive
from tests.connect.frameworks.kits import CreateAgent, OpenAIAgents, PydanticAI
from tests.connect.frameworks.shop import REFUND, ask, record, replay

attaching = import_module("relive.connect.attach")


@pytest.fixture
def forget():
    def clear():
        attaching._too_old.cache_clear()
        attaching._from_other_packages.cache_clear()

    yield clear
    clear()


@pytest.mark.parametrize(
    "kit", [OpenAIAgents(), PydanticAI(), CreateAgent()], ids=lambda kit: type(kit).__name__
)
def test_an_old_framework_runs_live_but_never_in_a_replay(kit, shop, monkeypatch, forget):
    agent = kit.build(shop.tools)
    recording = record(kit.runner(relive.attach(agent)), ask(REFUND))
    forget()
    with (
        monkeypatch.context() as patched,
        pytest.warns(UserWarning, match=r"or later and found 0\.9\.1") as told,
    ):
        patched.setattr(metadata, "version", lambda name: "0.9.1")
        run = kit.runner(relive.attach(agent))

    assert run(ask(REFUND)) == "Done: refunded 40.0"
    check = replay(recording, run)

    assert not check.passed
    assert str(told[0].message) in check.explain()
    assert shop.ran == ["refund", "refund"]


class Homemade:
    pass


def attach_homemade(agent, steering):
    return "attached", steering


def test_another_package_adds_a_framework_by_entry_point(tmp_path, monkeypatch, forget):
    (info := tmp_path / "homemade-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: homemade\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        f"[relive.adapters]\ntests.Homemade = {__name__}:attach_homemade\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    forget()

    assert relive.attach(Homemade(), steering="route") == ("attached", {"route"})
