"""SHA-256 in hex. Ids and stored files hold these, so a caller must keep its spelling of what it hashes."""

from pathlib import Path


def hash_text(text: str, digits: int = 64) -> str:
    import hashlib  # It loads OpenSSL, which a plain replay never needs.

    return hashlib.sha256(text.encode()).hexdigest()[:digits]


def hash_repr(value: object, digits: int) -> str:
    return hash_text(ascii(value), digits)


def hash_file(path: Path) -> str:
    import hashlib

    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
