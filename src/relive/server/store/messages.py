"""A session's chat messages, each stored once however many model calls repeat it.

Histories form a tree: a link is an earlier link and one more message. A whole history is then two numbers,
its first message and the last link of the rest. The first stands apart because a system prompt that
changes with each call would otherwise share nothing. Each write appends one chunk with what is new.
"""

import hashlib
from bisect import bisect_right
from collections.abc import Collection
from typing import Any

import msgspec
import zstandard
from msgspec import Struct
from sqlalchemy import Connection, select

from relive.data.history import History, Message
from relive.server.store.codec import compress, decode, encode
from relive.server.store.database import among, where_in
from relive.server.store.schema import message_chunks

Reference = tuple[int, int]

_DIGEST_SIZE = 16
_NO_LINK = -1
_decode_links = msgspec.msgpack.Decoder(list[tuple[int, int]]).decode
_INDEXES = (
    select(*message_chunks.c["session", "digests", "links"])
    .where(among(message_chunks.c.session))
    .order_by(message_chunks.c.pk)
)


class NewMessages(Struct, eq=False):
    """What a tree has gained since it was loaded: each message's text by its digest, and the links."""

    texts: dict[bytes, bytes] = {}
    links: list[tuple[int, int]] = []


class Numbers(Struct):
    """Where the messages and links of a merged tree are now, by their old numbers."""

    messages: list[int]
    links: dict[int, int]


class MessageTree:
    """The messages of one session. Their text is fetched only if a history is read.

    One with no connection starts empty, and is merged into a session's later.
    """

    def __init__(self, connection: Connection | None = None, session: int = 0) -> None:
        self._connection = connection
        self.session = session
        self._numbers: dict[bytes, int] = {}
        self._links: list[tuple[int, int]] = []
        self._link_numbers: dict[tuple[int, int], int] = {}
        self._chunk_starts: list[int] = []
        self._chunks: list[bytes | list[bytes]] = []
        self._messages: dict[int, Message] = {}
        self._histories: dict[Reference, History] = {}
        self.new = NewMessages()
        self._merged: dict[NewMessages, Numbers | None] = {}
        # These two are keyed by identity, and hold the object so that its address is not used again.
        self._seen: dict[int, tuple[Message, int]] = {}
        self._paths: dict[tuple[int, int, int], tuple[list[Message], list[int]]] = {}

    @classmethod
    def holding(cls, messages: NewMessages) -> "MessageTree":
        """To read what was packed into a tree that started empty."""
        tree = cls()
        tree._links, tree._chunk_starts, tree._chunks = messages.links, [0], [[*messages.texts.values()]]
        return tree

    def add_chunk(self, digests: bytes, links: bytes) -> None:
        self._chunk_starts.append(len(self._numbers))
        for start in range(0, len(digests), _DIGEST_SIZE):
            self._numbers[digests[start : start + _DIGEST_SIZE]] = len(self._numbers)
        self._links += _decode_links(links)

    def new_chunk(self) -> dict[str, Any] | None:
        """The row that holds what `store` added."""
        if not self.new.links and not self.new.texts:
            return None
        return {
            "session": self.session,
            "digests": b"".join(self.new.texts),
            "links": msgspec.msgpack.encode(self.new.links),
            "messages": compress(b"\n".join(self.new.texts.values())),
        }

    def merge(self, other: NewMessages) -> Numbers | None:
        """Add all of a tree that started empty. None if its numbers hold here too."""
        if not self._numbers:
            self._numbers = {digest: number for number, digest in enumerate(other.texts)}
            self._links = list(other.links)
            self.new, self._merged[other] = NewMessages(dict(other.texts), list(other.links)), None
        elif other not in self._merged:
            self._index_links()
            numbers = Numbers([self._add(*pair) for pair in other.texts.items()], {_NO_LINK: _NO_LINK})
            for old, (parent, message) in enumerate(other.links):
                numbers.links[old] = self._link(numbers.links[parent], numbers.messages[message])
            self._merged[other] = numbers
        return self._merged[other]

    def store(self, history: History) -> Reference:
        """Where a history of at least one message is."""
        self._index_links()
        (first, first_stop), *others = (run for run in history.runs if run[0] < run[1])
        link = _NO_LINK
        for start, stop in ((first + 1, first_stop), *others):
            # The calls of a conversation share a table, so each one resumes where the last one stopped.
            table, path = self._paths.setdefault((id(history.table), link, start), (history.table, [link]))
            for message in table[start + len(path) - 1 : stop]:
                path.append(self._link(path[-1], self.number(message)))
            link = path[stop - start]
        return self.number(history.table[first]), link

    def load(self, first: int, last_link: int) -> History:
        numbers, link = [], last_link
        while link != _NO_LINK and (first, link) not in self._histories:
            link, number = self._links[link]
            numbers.append(number)
        before = self._histories.get((first, link)) or History([self.message(first)], ((0, 1),))
        table, length = before.table, before.runs[0][1]
        if numbers and length < len(table):
            table = table[:length]
        table += map(self.message, reversed(numbers))
        history = self._histories[first, last_link] = History(table, ((0, length + len(numbers)),))
        return history

    def _index_links(self) -> None:
        if len(self._link_numbers) < len(self._links):
            self._link_numbers = {link: number for number, link in enumerate(self._links)}

    def _link(self, parent: int, message: int) -> int:
        number = self._link_numbers.setdefault((parent, message), len(self._links))
        if number == len(self._links):
            self._links.append((parent, message))
            self.new.links.append((parent, message))
        return number

    def number(self, message: Message) -> int:
        if seen := self._seen.get(id(message)):
            return seen[1]
        text = encode(message)
        number = self._add(hashlib.sha256(text).digest()[:_DIGEST_SIZE], text)
        self._seen[id(message)] = message, number
        return number

    def _add(self, digest: bytes, text: bytes) -> int:
        if digest not in self._numbers:
            self._numbers[digest] = len(self._numbers)
            self.new.texts[digest] = text
        return self._numbers[digest]

    def message(self, number: int) -> Message:
        if number not in self._messages:
            if not self._chunks and self._connection:
                query = select(message_chunks.c.messages).where(message_chunks.c.session == self.session)
                self._chunks = list(self._connection.scalars(query.order_by(message_chunks.c.pk)))
            index = bisect_right(self._chunk_starts, number) - 1
            if isinstance(chunk := self._chunks[index], bytes):
                chunk = self._chunks[index] = zstandard.decompress(chunk).split(b"\n")
            message = decode(chunk[number - self._chunk_starts[index]])
            self._messages[number] = message
            self._seen[id(message)] = message, number
        return self._messages[number]


def load_trees(connection: Connection, sessions: Collection[int]) -> dict[int, MessageTree]:
    trees = {session: MessageTree(connection, session) for session in sessions}
    for row in where_in(connection, _INDEXES, trees):
        trees[row.session].add_chunk(row.digests, row.links)
    return trees
