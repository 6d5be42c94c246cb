"""The programs that only read, and the arguments with which they do more."""

import re
from collections.abc import Callable

from relive.values.names import word_set

Check = Callable[[list[str]], bool]
"""Whether a program only reads with these arguments."""

ALWAYS_READ = word_set(
    "ls cat tac head tail wc nl grep egrep fgrep zcat cut tr paste join comm column fold rev od hexdump "
    "strings diff cmp jq stat du df pwd basename dirname realpath readlink which whereis type echo true "
    "false : seq expr sleep whoami id uname nproc free uptime ps printenv cksum md5sum sha1sum sha256sum "
    "sha512sum shasum cd"
)


def _unless(pattern: str) -> Check:
    """No argument starts so. A long option may be cut short, and short ones may be joined."""
    return lambda arguments: not any(re.match(pattern, each) for each in arguments)


def _only(pattern: str) -> Check:
    """The arguments are these, with a space after each. A space inside one is read as `_`."""
    return lambda arguments: bool(
        re.fullmatch(pattern, "".join(re.sub(r"\s", "_", each) + " " for each in arguments))
    )


def _sed_text(end: str) -> str:
    """A regular expression up to a delimiter. Whether one in brackets ends it differs from sed to sed."""
    brackets = rf"\[\^?+\]?+(?>\[:\w+:\]|(?!{end}|\[[:.=])[^\]\n])*+\]"
    return rf"(?>\\[^\n]|{brackets}|(?!{end})[^\\\[\n])*+{end}"


_SED_ADDRESS = rf"(?:\d+(?:~\d+)?|\+\d+|\$|/{_sed_text('/')}I?)"
_SED_REPLACING = (
    rf"s(?P<end>[/|#,:@!]){_sed_text('(?P=end)')}(?>\\[^\n]|(?!(?P=end))[^\\\n])*+(?P=end)[gpiI\d]*"
)
_SED_COMMAND = rf"(?:\{{|(?:[pPdDqQnNgGhHxl=}}]|{_SED_REPLACING})(?= *(?:[;}}\n]|\Z)))"
_SED_SCRIPT = re.compile(rf"(?>[\s;]*+(?:{_SED_ADDRESS}(?:,{_SED_ADDRESS})?)? *+!? *+{_SED_COMMAND})*+[\s;]*")


def _sed_reads(arguments: list[str]) -> bool:
    """Its script only prints, deletes and replaces in what it passes on: no `w`, and no `e`."""
    scripts, operands, rest = [], [], iter(arguments)
    for each in rest:
        if re.fullmatch(r"-[nErsuz]*e|--expression", each):
            scripts.append(next(rest, ""))
        elif not each.startswith("-"):
            operands.append(each)
        elif not re.fullmatch(r"-[nErsuz]+|--quiet|--silent|--regexp-extended", each):
            return False
    return all(map(_SED_SCRIPT.fullmatch, scripts or operands[:1]))


def _awk_reads(arguments: list[str]) -> bool:
    rest = iter(arguments)
    program = next(rest, "-")
    while program.startswith(("-F", "-v")):
        if len(program) == 2:
            next(rest, "")
        program = next(rest, "-")
    may_redirect = re.search(r"[>|]", program.partition("print")[2].replace("||", "").replace(">=", ""))
    return not (may_redirect or re.search(r"^-|system|getline|@|\\\n", program) or "/inet" in str(arguments))


_LISTING = r"(?:(?:-[arv]+|--(?:all|remotes|verbose|show-current|no-color|(?:sort|format)=\S+)) )*"
_PATTERNS = r"(?:(?:-l|--list|--contains|--merged|--no-merged) (?:[^-\s]\S* )*)?"
_GIT = _only(
    r"(?:(?:--no-pager|-P|--no-optional-locks|-C \S+) )*"
    r"(?:(?:status|log|diff|show|blame|grep|shortlog|describe|ls-files|ls-tree|cat-file|rev-parse|rev-list"
    r"|merge-base|name-rev|show-ref|for-each-ref|diff-tree|check-ignore|stash (?:list|show)|reflog show"
    r"|worktree list|remote get-url) .*"
    rf"|branch {_LISTING}{_PATTERNS}|tag {_PATTERNS}|remote (?:-v )?|reflog |--version "
    r"|config (?:--(?:global|local) )?(?:--get \S+ |--list |-l |\w+\.[\w.]+ ))"
)
_GIT_OPTIONS = _unless(r"--ou|--op|--ext-|--textc|--filters|--help|-[A-Za-z]*O")
# A second operand is the file to write.
_ONE_FILE = _only(r"(?:-[fswcl] \d+ |-\w+ |--\w\S* )*(?:[^\s*?\[]+ )?")
_VERSION = _only(r"--version ")
_PIP = _only(r"--version |(?:list|freeze) |show (?:[\w.][\w.-]* )+")

MAY_READ: dict[str, Check] = {
    "sed": _sed_reads,
    **dict.fromkeys(("awk", "gawk", "mawk"), _awk_reads),
    "git": lambda arguments: _GIT(arguments) and _GIT_OPTIONS(arguments),
    "find": _unless(r"-(?:delete|exec|ok|fprint|fls)"),
    "sort": _unless(r"-[^-]*o|--o|--co"),
    "rg": _unless(r"--pre(?!tty)|--hostname-bin"),
    "fd": _unless(r"-[^-]*[xX]|--exec"),
    "tree": _unless(r"-[^-]*[oR]"),
    "file": _unless(r"-[^-]*C|--co"),
    "base64": _unless(r"-[^-]*o|--o"),
    "date": _only(r"(?:(?:-[uR]|-I\w*|--utc|--iso\S*|-[dr] \S+|--date=\S+|\+\S*) )*"),
    "hostname": _only(""),
    "uniq": _ONE_FILE,
    "xxd": _ONE_FILE,
    # With -v these name a variable, whose index may run code.
    **dict.fromkeys(("test", "[", "printf"), _unless("-v")),
    "read": _only(r"(?:-r )?(?:(?!path )[a-z_]+ )+"),
    **dict.fromkeys(("python", "python3", "node", "npm", "cargo"), _VERSION),
    **dict.fromkeys(("pip", "pip3"), _PIP),
}

WRAPPERS = {
    "env": re.compile(r"(?:-i |-u \w+ )*"),
    "time": re.compile(r"(?:-p )?"),
    "command": re.compile(""),
    "nice": re.compile(r"(?:-n -?\d+ )?"),
    "timeout": re.compile(r"(?:-[ks] \w+ |--(?:signal|kill-after)=\w+ |--foreground )*[\d.]+[smhd]? "),
    "xargs": re.compile(r"(?:-[0rt]+ |-[nLP] ?\d+ |-d \S+ |--null |--no-run-if-empty |-I ?(?P<mark>\S+) )*"),
}
"""Programs that run their other arguments, with the options that change nothing."""
SHELLS = word_set("bash sh dash zsh")
