"""A secret that one request named is masked in all of its session: in what came before, and what comes later.

It runs before a write, under the sessions' locks, so it holds for requests that race in several processes.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache

import zstandard
from sqlalchemy import Connection, select

from relive.redaction.placeholders import PLACEHOLDER
from relive.server.store.bodies import pack, unpack
from relive.server.store.fingerprints import Fingerprint, Fingerprinter, from_bytes, to_bytes
from relive.server.store.masking import mask_of, masked_body
from relive.server.store.messages import MessageTree
from relive.server.store.projects import Project
from relive.server.store.schema import message_chunks, trace_bodies, traces
from relive.server.store.trace_edit import Trace, TraceEdit

_PLACEHOLDER = re.compile(PLACEHOLDER.pattern.encode())


def mask_sessions(edit: TraceEdit, secrets: Iterable[str]) -> bool:
    """`secrets` are those that this request named and has masked. True if stored text had to be masked."""
    connection, project = edit.connection, edit.project
    members: dict[str, list[Trace]] = defaultdict(list)
    for trace in edit.traces.values():
        members[trace.session_id].append(trace)
    former = {trace.stored.session_id for trace in edit.traces.values() if trace.stored}
    sessions = edit.stored_sessions({*members, *former})
    kept = {name: from_bytes(row.fingerprints) for name, row in sessions.items() if row.fingerprints}
    named = {mask_of(project, secret): secret for secret in secrets}
    if not named and not kept:
        return False
    printer = Fingerprinter(project)
    fingerprints_of = cache(lambda mask: printer.of(named[mask], mask))
    was_stored = False
    for name, arrived in members.items():
        # A trace moves when its session's id comes after its first spans.
        left = {trace.stored.session_id for trace in arrived if trace.stored} - {name}
        before = kept.get(name, set())
        known: set[Fingerprint] = before.union(*(kept.get(other, ()) for other in left))
        if not named and not known:
            continue
        written = _written(arrived)
        used = named.keys() & {found[0].decode() for found in _PLACEHOLDER.finditer(written)}
        known.update(*map(fingerprints_of, used))
        masks = printer.find([each for each in known if left or each.mask not in named], written)
        was_stored |= bool(masks and left)
        if new := known - before:
            edit.fingerprints[name] = to_bytes(known)
            if name in sessions and (earlier := printer.find(new, _stored(connection, sessions[name].pk))):
                edit.take_session(name)
                arrived = [trace for trace in edit.traces.values() if trace.session_id == name]
                masks, was_stored = masks | earlier, True
        for trace in arrived if masks else ():
            _mask(trace, project, masks)
    return was_stored


def _written(arrived: list[Trace]) -> bytes:
    """The JSON that the traces would be stored as."""
    tree = MessageTree()
    bodies = [trace.packed.body if trace.packed else pack(trace.body, tree) for trace in arrived]
    tables = {tree.new, *(trace.packed.messages for trace in arrived if trace.packed)}
    texts = (text for table in tables for text in table.texts.values())
    return b"\n".join([*map(zstandard.decompress, bodies), *texts])


def _stored(connection: Connection, session: int) -> bytes:
    bodies = select(trace_bodies.c.body).join(traces).where(traces.c.session == session)
    messages = select(message_chunks.c.messages).where(message_chunks.c.session == session)
    return b"\n".join(map(zstandard.decompress, connection.scalars(bodies.union_all(messages))))


def _mask(trace: Trace, project: Project, masks: dict[str, str]) -> None:
    if packed := trace.packed:
        trace.body, trace.packed = unpack(packed.body, MessageTree.holding(packed.messages)), None
    trace.body = masked_body(project, trace.body, masks)
