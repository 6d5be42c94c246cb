"""Which lines of a Claude Code transcript are its conversation.

`parentUuid` links them into a tree that forks for many reasons: parallel calls, hooks, shell commands, a
compaction. So all are kept in the file's order, but for copies and for what the user surely rewound: a
prompt for which another was typed at the same place, with all that followed from it.
"""

from collections.abc import Callable

from msgspec import Struct

from relive.formats.chats.items import Item
from relive.values.decoding import label, table


class _Prompt(Struct, eq=False):
    before: "_Prompt | None"
    place: int | None
    """The line that it was typed after."""
    last_reply: int = -1
    """The number of the last reply in its turn, or in any that went on from it."""
    is_rewound: bool = False


class _Node(Struct):
    line: Item
    prompt: _Prompt | None
    place: int
    """The number of the nearest message at or above it, or else of its root."""


class Branches(Struct):
    kept: list[Item]
    rewound: list[Item]
    restarts: int
    """How many of the kept prompts do not go on from the one before."""


def branches(lines: list[Item], is_prompt: Callable[[Item], bool]) -> Branches:
    nodes = _linked(lines, is_prompt)
    prompts = list(dict.fromkeys(node.prompt for node in nodes if node.prompt))
    for prompt in reversed(prompts):
        if prompt.before:
            prompt.before.last_reply = max(prompt.before.last_reply, prompt.last_reply)
    chosen = {prompt.place: prompt for prompt in sorted(prompts, key=lambda each: each.last_reply)}
    found = Branches([], [], 0)
    last = None
    for prompt in prompts:
        is_replaced = prompt.place is not None and chosen[prompt.place] is not prompt
        prompt.is_rewound = is_replaced or bool(prompt.before and prompt.before.is_rewound)
        if not prompt.is_rewound:
            found.restarts += prompt.before is not last
            last = prompt
    for node in nodes:
        (found.rewound if node.prompt and node.prompt.is_rewound else found.kept).append(node.line)
    return found


def _linked(lines: list[Item], is_prompt: Callable[[Item], bool]) -> list[_Node]:
    nodes: list[_Node] = []
    by_id: dict[str | None, _Node] = {}
    by_time: dict[tuple[int, str | None], _Node] = {}
    for number, line in enumerate(lines):
        uuid, parent = label(line.get("uuid")), _parent(line, by_id, nodes)
        moment = id(parent), label(line.get("timestamp"))
        # Resuming writes lines again with their ids, and a compaction with new ones.
        original = by_id.get(uuid) or (by_time.get(moment) if moment[1] else None)
        if uuid and original and _said(original.line) == _said(line):
            by_id[uuid] = original
            continue
        prompt = parent.prompt if parent else None
        if is_prompt(line):
            prompt = _Prompt(prompt, parent.place if parent else None)
        elif prompt and line.get("type") == "assistant":
            prompt.last_reply = number
        is_message = line.get("type") in ("user", "assistant")
        nodes.append(node := _Node(line, prompt, parent.place if parent and not is_message else number))
        if uuid:
            by_id[uuid] = by_time[moment] = node
    return nodes


def _parent(line: Item, by_id: dict[str | None, _Node], nodes: list[_Node]) -> _Node | None:
    """Where a link is missing, the line before stands in. So it does across a compaction."""
    is_compaction = line.get("subtype") == "compact_boundary" or line.get("isCompactSummary")
    if line.get("parentUuid", "") is None and not is_compaction:
        return None
    return by_id.get(label(line.get("parentUuid"))) or (nodes[-1] if nodes else None)


def _said(line: Item) -> tuple[object, ...]:
    return line.get("type"), table(line.get("message")).get("content"), line.get("attachment")
