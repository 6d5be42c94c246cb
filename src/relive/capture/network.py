"""The network guard: in a replay, the agent's own code reaches only the hosts that the user allows.

Only a socket refuses, so a mock transport is never touched. Sends are checked as well as connections, since
a pool may hold one that other code opened. `destinations` tells where an HTTP request is really going.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from errno import ECONNREFUSED
from functools import cache, partial
from importlib import import_module
from typing import Any
from weakref import WeakKeyDictionary

from relive.capture.hosts import AllowedHosts, Place, address_in, as_looked_up, note_look_up
from relive.capture.leases import running_replays
from relive.capture.patches import Wrapper, patch, patch_by_name
from relive.capture.scope import RunningReplay, Scope, current, narrowed
from relive.data.errors import RefusedConnectionError
from relive.data.findings import Finding

_opened_for: WeakKeyDictionary[Any, Place | None] = WeakKeyDictionary()
"""Where each socket leads, by name. None is for one that leads nowhere: it was accepted, or is of a pair."""
_abandoning: ContextVar[bool] = ContextVar("relive_abandoning", default=False)
socket: Any = None


@cache
def guard_network() -> None:
    """From now on, sockets ask the scope. Outside a guarded replay they act as before."""
    global socket
    socket = import_module("socket")
    # Not by its name, under which a test may have put a class of its own.
    kind = next(each for each in socket.SocketType.__subclasses__() if each.__module__ == "socket")
    for method, wrapper in _SOCKET_METHODS.items():
        if hasattr(kind, method):
            patch(kind, method, wrapper)
    for name, wrapper in _OTHERS.items():
        patch_by_name(name, wrapper)


def guarded_replay(scope: Scope) -> RunningReplay | None:
    """The replay with a guard that this code is part of, or is left over from."""
    if scope.lease is None or (replay := scope.replay) is None or replay.allowed_hosts is None:
        return None
    # A test's own code is the agent only while it drives one by hand on the recorded model.
    return None if scope.lease.of_test and (replay.model == "live" or replay.closed) else replay


class _Abandoned(BaseException):
    """No `Exception`, so that nothing on its way logs it or tries again."""


@contextmanager
def abandoned_at_the_network() -> Iterator[None]:
    """The block ends in silence if it comes to use the network, allowed or not."""
    token = _abandoning.set(True)
    try:
        with suppress(_Abandoned):
            yield
    finally:
        _abandoning.reset(token)


def _allowed_hosts() -> AllowedHosts | None:
    """None if the running code may go anywhere."""
    scope = current.get()
    if (replay := guarded_replay(scope)) is None:
        return None
    if _abandoning.get():
        raise _Abandoned
    if scope.online or scope.checking or scope.running is not None:
        return None
    # Without that module, which is slow to import, there is no model call.
    calls = sys.modules.get("relive.capture.model_calls")
    in_live_model = replay.model == "live" and calls and calls.enclosing_call.get() is not None
    return None if in_live_model else replay.allowed_hosts


def _check(allowed: AllowedHosts, *places: Place) -> None:
    """Raise unless one of these names of a place is allowed. The first is the agent's own."""
    scope = current.get()
    if scope.destination is not None and not places[0].host.startswith(("/", "@")):
        places = (scope.destination,)
    if any(map(allowed.allows, places)):
        return
    # The address may come from a look-up that Relive did not see.
    for name in allowed.names_for(places[-1]):
        with suppress(OSError, UnicodeError), narrowed(online=True):
            note_look_up(Place(name), (each[4][0] for each in socket.getaddrinfo(name, None)))
    if not allowed.allows(places[-1]):
        raise _refusal(scope, places[0])


def _refusal(scope: Scope, place: Place) -> RefusedConnectionError:
    fix = f'do that inside a tool, or allow it with allow_hosts = ["{place}"] or --allow-host {place}'
    message = f"the agent tried to reach {place}, which was refused"
    if scope.lease is not None and scope.lease.active and (replay := scope.replay) is not None:
        turn = None if replay.turn is None else replay.turn + 1
        cause = f"the agent tried to reach {place.host}"
        replay.note(Finding("drift", "refused_connection", message, turn, fix=fix, cause=cause))
    else:
        message = f"a thread or task left over from a case that ended tried to reach {place}"
        for other in running_replays():
            other.note(Finding("warning", "left_over_connection", message, fix=fix))
    return RefusedConnectionError(ECONNREFUSED, f"Relive: {message}; {fix}")


def _place_at(sock: Any, address: Any) -> Place | None:
    """None for what is no way out, or is so malformed that the socket will raise."""
    with suppress(TypeError, LookupError):
        if sock.family in (socket.AF_INET, socket.AF_INET6):
            return Place.of(address[0], address[1])
        if sock.family == getattr(socket, "AF_UNIX", None) and address:
            return Place.of_path(address)
    return None


def _connect(connect: Callable[..., Any], sock: Any, address: Any) -> Any:
    if (place := _place_at(sock, address)) is not None:
        if (allowed := _allowed_hosts()) is not None:
            _check(allowed, place)
        _opened_for[sock] = current.get().destination or as_looked_up(place)
    return connect(sock, address)


def check_send(sock: Any, address: Any = None) -> None:
    """`sock` may also be an event loop's stand-in for a socket. With no `address`, it sends to its peer."""
    if (allowed := _allowed_hosts()) is None or sock is None or getattr(sock, "server_side", False):
        return
    named = None
    if address is None:
        sock = getattr(sock, "_sock", sock)
        if sock in _opened_for and (named := _opened_for[sock]) is None:
            return
        with suppress(OSError):
            address = sock.getpeername()
    if (place := _place_at(sock, address)) is not None:
        # TLS makes a new object of a socket.
        if tls_name := getattr(sock, "server_hostname", None):
            named = Place.of(tls_name, place.port)
        _check(allowed, named or place, place)


def _send(send: Callable[..., Any], sock: Any, /, *args: Any, **named: Any) -> Any:
    check_send(sock)
    return send(sock, *args, **named)


def _send_to(first: int, send: Callable[..., Any], sock: Any, /, *args: Any) -> Any:
    """The address is the last argument, from this position on."""
    check_send(sock, args[-1] if len(args) > first else None)
    return send(sock, *args)


def _accept(accept: Callable[..., Any], sock: Any) -> Any:
    accepted = accept(sock)
    _opened_for[accepted[0]] = None
    return accepted


def _pair(make: Callable[..., Any], *args: Any, **named: Any) -> Any:
    """On Windows, its ends are connected over loopback."""
    pair = _online(make, *args, **named)
    _opened_for.update(dict.fromkeys(pair))
    return pair


def _online(function: Callable[..., Any], /, *args: Any, **named: Any) -> Any:
    with narrowed(online=True):
        return function(*args, **named)


def _reach_process(connect: Callable[..., Any], address: Any) -> Any:
    """`multiprocessing` talks to its managers through Unix sockets with random paths."""
    return _online(connect, address) if isinstance(address, str) else connect(address)


def _check_look_up(host: Any, port: Any = None, flags: int = 0) -> Place | None:
    """Gives the place. An address or this machine's own name may be looked up, though not reached."""
    if not host or not isinstance(host, str | bytes | bytearray):
        return None
    place = Place.of(host, port)
    if (allowed := _allowed_hosts()) is not None and not address_in(place.host):
        is_own_name = not place.port and place.host == socket.gethostname().lower()
        if not is_own_name and not (place.host == "localhost" and flags & socket.AI_PASSIVE):
            _check(allowed, place)
    return place


def _get_addresses(look_up: Callable[..., Any], host: Any, port: Any, *args: Any, **named: Any) -> Any:
    place = _check_look_up(host, port, named.get("flags", args[3] if len(args) > 3 else 0))
    return _noted(place, look_up(host, port, *args, **named))


async def _get_addresses_in_loop(
    look_up: Callable[..., Any], loop: Any, host: Any, port: Any, **named: Any
) -> Any:
    place = _check_look_up(host, port, named.get("flags", 0))
    return _noted(place, await look_up(loop, host, port, **named))


def _noted(place: Place | None, found: Any) -> Any:
    if place is not None:
        note_look_up(place, (each[4][0] for each in found if isinstance(each[4][0], str)))
    return found


def _get_host(look_up: Callable[..., Any], host: Any) -> Any:
    _check_look_up(host)
    return look_up(host)


def _check_reverse_look_up(host: Any) -> None:
    """A server asks for the name of its own address as it starts."""
    place = _check_look_up(host)
    is_remote = place and address_in(place.host) and place.host not in ("127.0.0.1", "::1", "0.0.0.0", "::")
    if place and is_remote and (allowed := _allowed_hosts()) is not None:
        _check(allowed, place)


def _get_name(look_up: Callable[..., Any], host: Any) -> Any:
    _check_reverse_look_up(host)
    return look_up(host)


def _get_name_info(look_up: Callable[..., Any], address: Any, flags: int) -> Any:
    if not flags & socket.NI_NUMERICHOST:
        _check_reverse_look_up(address[0])
    return look_up(address, flags)


def _open_in_loop(
    place_of: Callable[..., Place | None], connect: Callable[..., Any], /, *args: Any, **named: Any
) -> Any:
    """uvloop connects in C. `place_of` takes the arguments after the loop and the protocol."""
    if (allowed := _allowed_hosts()) is not None and (place := place_of(*args[2:], **named)) is not None:
        _check(allowed, place)
    return connect(*args, **named)


def _write(write: Callable[..., Any], stream: Any, /, *args: Any, **named: Any) -> Any:
    if _allowed_hosts() is not None:
        check_send(getattr(stream, "_transport", stream).get_extra_info("socket"))
    return write(stream, *args, **named)


_SOCKET_METHODS: dict[str, Wrapper] = {
    "connect": _connect,
    "connect_ex": _connect,
    "send": _send,
    "sendall": _send,
    "sendfile": _send,
    "sendto": partial(_send_to, 1),
    "sendmsg": partial(_send_to, 3),
    "accept": _accept,
}
_OTHERS: dict[str, Wrapper] = {
    "socket:getaddrinfo": _get_addresses,
    "socket:gethostbyname": _get_host,
    "socket:gethostbyname_ex": _get_host,
    "socket:gethostbyaddr": _get_name,
    "socket:getnameinfo": _get_name_info,
    "socket:socketpair": _pair,
    "ssl:SSLSocket.send": _send,
    "ssl:SSLSocket.write": _send,
    # Closing a TLS connection sends a last record.
    "asyncio.sslproto:_SSLProtocolTransport.close": _online,
    "multiprocessing.connection:SocketClient": _reach_process,
    "uvloop:Loop.getaddrinfo": _get_addresses_in_loop,
    "uvloop:Loop.create_connection": partial(
        _open_in_loop, lambda host=None, port=None, **_: Place.of(host, port) if host else None
    ),
    "uvloop:Loop.create_unix_connection": partial(
        _open_in_loop, lambda path=None, **_: Place.of_path(path) if path else None
    ),
    "uvloop:Loop.create_datagram_endpoint": partial(
        _open_in_loop, lambda local=None, remote_addr=None, **_: remote_addr and Place.of(*remote_addr[:2])
    ),
    # uvloop also sends in C, so the streams above it are checked.
    "asyncio.streams:StreamWriter.write": _write,
    "asyncio.streams:StreamWriter.writelines": _write,
    "anyio._backends._asyncio:SocketStream.send": _write,
    # These would swallow the socket's error, and wait for a response.
    "httpcore._backends.sync:SyncStream.write": _write,
    "httpcore2._backends.sync:SyncStream.write": _write,
}
