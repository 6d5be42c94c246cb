"""What the agent gave back: a crash, silence, `says`, `never_says` and `output_exact`."""

import re
from collections.abc import Iterator

from relive.data.findings import Finding
from relive.rules.review import Review
from relive.values.diff import differences
from relive.values.display import as_text
from relive.values.keys import same
from relive.values.plain import freeze
from relive.values.text.phrases import has_phrase

_NOT_AWAITABLE = re.compile(r"TypeError: .*(can't be used in 'await' expression|can't be awaited)")
_MISS = re.compile(r"(?<=^the agent crashed: StubMissError): .*")


def reply_rules(review: Review) -> Iterator[Finding]:
    keys, outcome, wording = review.keys, review.outcome, review.wording
    if outcome.crash:
        # The finding of a miss has already said all that its error does.
        summary, _, detail = _MISS.sub(", since a call got no answer", outcome.crash).partition("\n")
        turn = None if outcome.crash_turn is None else outcome.crash_turn + 1
        fix = "the registry's awaitable twins are in tools.aio" if _NOT_AWAITABLE.search(summary) else None
        cause = None if _MISS.search(outcome.crash) else summary
        yield Finding("omission", "crash", summary, turn, detail=detail or None, fix=fix, cause=cause)
    elif outcome.owed_reply and not any(as_text(reply).strip() for reply in outcome.replies):
        message = "the agent gave only empty replies, where the recording has some"
        yield Finding("omission", "no_reply", message, fix="return the reply from the agent", cause=message)
    if keys.says or keys.never_says:
        replies = [as_text(freeze(reply)) for reply in outcome.replies]
        for text in keys.never_says:
            for turn, reply in enumerate(replies, outcome.first_turn + 1):
                if has_phrase(reply, text):
                    message = f"a reply says {wording.value(text)}, which never_says forbids"
                    yield Finding("violation", "forbidden_text", message, turn, cause=message)
                    break
        for text in keys.says:
            if not any(has_phrase(reply, text) for reply in replies):
                yield Finding("omission", "missing_text", f"no reply says {wording.value(text)}")
    if keys.output_exact:
        output = freeze(outcome.replies[-1]) if outcome.replies else None
        if not same(output, keys.expected) and not same(wording.redactor.value(output), keys.expected):
            found = wording.changes(differences({"output": keys.expected}, {"output": output}))
            yield Finding("omission", "other_output", "the output is not the expected one", changes=found)
