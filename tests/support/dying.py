"""A kill inside this process: from some step on, nothing that it does reaches the disk or the server."""

import os
from contextlib import contextmanager, suppress
from itertools import count
from types import SimpleNamespace

import pytest

from relive.remote.connection import Connection


class Killed(BaseException):
    pass


@contextmanager
def dying_after(steps, *, network=True):
    """A step is a rename, a removal, a request, or the arrival of its reply. `came` says whether it died."""
    death, taken = SimpleNamespace(came=False), count()

    def step():
        if next(taken) >= steps:
            death.came = True
            raise Killed

    def mortal(function, has_reply=False):
        def call(*arguments, **named):
            step()
            result = function(*arguments, **named)
            if has_reply:
                step()
            return result

        return call

    with pytest.MonkeyPatch.context() as patch, suppress(Killed):
        for name in ("rename", "replace", "unlink", "rmdir"):
            patch.setattr(os, name, mortal(getattr(os, name)))
        if network:
            send, writing = Connection.send, mortal(Connection.send, has_reply=True)
            patch.setattr(Connection, "send", lambda *a, **k: (send if a[1] == "GET" else writing)(*a, **k))
        yield death
