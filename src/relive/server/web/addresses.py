"""The pages' URLs. Names go in the query, where `/`, `..` and any other text are harmless."""

from urllib.parse import parse_qsl, urlencode

from relive.server.errors import Refusal


def url(path: str, /, **query: object) -> str:
    given = {key: value for key, value in query.items() if value not in (None, "")}
    return f"{path}?{urlencode(given, errors='surrogatepass')}" if given else path


class Fields(dict[str, str]):
    """A query or a form. A field that was not sent reads as empty."""

    @classmethod
    def read(cls, data: bytes) -> "Fields":
        try:
            return cls(parse_qsl(data.decode(), keep_blank_values=True, errors="surrogatepass"))
        except UnicodeDecodeError:
            raise Refusal("the address or form is not UTF-8 text; open the page again from a link") from None

    def __missing__(self, name: str) -> str:
        return ""

    def ordinal(self, name: str) -> int:
        """A number that counts from 1, and is 1 if absent."""
        text = self[name].strip() or "1"
        if not (text.isdecimal() and len(text) < 10 and int(text)):
            raise Refusal(f"{name} must be a whole number from 1; correct it")
        return int(text)
