import sys
from functools import wraps
from types import ModuleType
from unittest import mock

import pytest

from relive.capture.patches import patch, patch_by_name, restore_patches


@pytest.fixture
def client():
    class Client:
        def send(self, text):
            return f"sent {text}"

    patch(Client, "send", lambda send, self, text: f"seen, {send(self, text)}")
    return Client


def test_a_mock_is_wrapped_while_it_stands_and_called_as_it_expects(client):
    with mock.patch.object(client, "send", return_value="mocked") as send:
        restore_patches()
        assert client().send("a") == "seen, mocked"
    send.assert_called_once_with("a")
    restore_patches()
    assert client().send("a") == "seen, sent a"


def test_a_patch_that_was_undone_is_made_again(client):
    client.send = client.send.__wrapped__
    restore_patches()
    assert client().send("a") == "seen, sent a"


def test_a_patch_inside_another_librarys_wrapper_is_not_made_twice(client):
    inner = client.send
    client.send = wraps(inner)(lambda self, text: f"traced, {inner(self, text)}")
    restore_patches()
    assert client().send("a") == "traced, seen, sent a"


def test_another_module_adds_its_own_wrapper_once(client):
    def other(send, self, text):
        return f"other, {send(self, text)}"

    patch(client, "send", other)
    other.__module__ = "elsewhere"
    for _ in range(2):
        patch(client, "send", other)
        restore_patches()
    assert client().send("a") == "other, seen, sent a"


def test_a_class_that_a_mock_hid_is_patched_once_it_is_back(monkeypatch):
    class Other:
        def send(self):
            return "sent"

    monkeypatch.setitem(sys.modules, "mocked_library", library := ModuleType("mocked_library"))
    library.Other = Other
    with mock.patch.object(library, "Other"):
        patch_by_name("mocked_library:Other.send", lambda send, self: f"seen, {send(self)}")
        restore_patches()
    restore_patches()
    assert Other().send() == "seen, sent"


def test_a_tracers_wrapper_that_needs_binding_is_bound(client):
    """As those of `wrapt` do, with which OpenTelemetry wraps threads, pools and HTTP clients."""

    class Traced:
        def __call__(self, *args):
            return f"unbound {len(args)}"

        def __get__(self, instance, owner):
            return self if instance is None else lambda text: f"traced {text}"

    client.send = Traced()
    restore_patches()
    assert client().send("a") == "seen, traced a"
