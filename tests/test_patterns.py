"""Regular expressions must match alike on every Python that Relive supports.

Before 3.11.5, as in Debian 12, `(?:...)*+` keeps what a failed last round has read (CPython's gh-100061).
`(?>...)*+` means the same, and is right on all of them.
"""

import re
from pathlib import Path

import relive

_TOKEN = re.compile(
    r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|(?P<opens>\((?:\?>)?)|(?P<closes>\)(?:(?:[*+?]|\{+[\d,]+\}+)\+)?)"
)


def unsafe_repeats(line):
    opened, found = [], 0
    for token in _TOKEN.finditer(line):
        if token["opens"]:
            opened.append(token["opens"])
        elif token["closes"]:
            start = opened.pop() if opened else ""
            found += token["closes"] != ")" and start != "(?>"
    return found


def test_the_scan_tells_the_two_spellings_apart():
    assert unsafe_repeats(r"(?:a(?>\)|[)])++){1,5}+(?:b)*+(?:c)*") == 2


def test_a_possessive_repeat_of_a_group_is_atomic():
    unsafe = [
        f"{path.name}: {line.strip()}"
        for path in Path(relive.__file__).parent.rglob("*.py")
        for line in path.read_text().splitlines()
        if re.search(r"""\brf?["']""", line) and unsafe_repeats(line)
    ]
    assert unsafe == []
