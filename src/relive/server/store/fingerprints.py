"""Finding a secret again without keeping it, in JSON as the database holds it."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import NamedTuple

import msgspec

from relive.redaction.known_secrets import spellings
from relive.redaction.secret_names import is_common_word
from relive.server.store.projects import Project

_SIEVE_BITS = range(6, 17)
# Up to this many, one search for each sieve is quicker than a look at each position.
_FEW = 48


class Fingerprint(NamedTuple):
    """One spelling of the secret whose placeholder is `mask`.

    A digest of each position of a text would be too slow. So `sieve` has one keyed bit for each of the first
    few bytes, and only the places that match it get a digest.
    """

    mask: str
    length: int
    sieve: bytes
    digest: bytes


_decode = msgspec.msgpack.Decoder(set[Fingerprint]).decode


def to_bytes(fingerprints: Collection[Fingerprint]) -> bytes:
    return msgspec.msgpack.encode(sorted(fingerprints))


def from_bytes(data: bytes | None) -> set[Fingerprint]:
    return _decode(data) if data else set()


class Fingerprinter:
    def __init__(self, project: Project) -> None:
        self._key = project.mask_key
        self._bits = bytes(byte & 1 for byte in hashlib.shake_256(b"sieve" + self._key).digest(256))

    def of(self, secret: str, mask: str) -> set[Fingerprint]:
        found = set()
        for spelling in () if is_common_word(secret) else spellings(secret):
            with suppress(UnicodeEncodeError):
                written = msgspec.json.encode(spelling)[1:-1]
                bits = min(max(len(written) // 2, _SIEVE_BITS[0]), _SIEVE_BITS[-1])
                sieve = written[:bits].translate(self._bits)
                found.add(Fingerprint(mask, len(written), sieve, self._digest(written)))
        return found

    def find(self, fingerprints: Collection[Fingerprint], written: bytes) -> dict[str, str]:
        """The secrets that are in the JSON, each with its placeholder."""
        lengths: dict[bytes, set[int]] = defaultdict(set)
        for each in fingerprints:
            lengths[each.sieve].add(each.length)
        places = _places(lengths.keys(), written.translate(self._bits))
        pieces = {written[at : at + length] for at, sieve in places for length in lengths[sieve]}
        masks = {each.digest: each.mask for each in fingerprints}
        return {
            msgspec.json.decode(b'"%b"' % piece): mask
            for piece in pieces
            if (mask := masks.get(self._digest(piece)))
        }

    def _digest(self, written: bytes) -> bytes:
        return hashlib.blake2b(written, key=self._key, person=b"fingerprint", digest_size=12).digest()


def _places(sieves: Collection[bytes], bits: bytes) -> Iterator[tuple[int, bytes]]:
    if len(sieves) > _FEW:
        for size in set(map(len, sieves)):
            yield from ((at, part) for at in range(len(bits)) if (part := bits[at : at + size]) in sieves)
        return
    for sieve in sieves:
        at = -1
        while (at := bits.find(sieve, at + 1)) >= 0:
            yield at, sieve
