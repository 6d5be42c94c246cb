"""What a session with no write must still do: the reads that were no accident, and giving their answers."""

from collections import Counter
from collections.abc import Hashable
from typing import Any

from relive.authoring.learn.learner import Learner, has_room
from relive.authoring.learn.proposal import Proposal, Proposals
from relive.authoring.learn.session import Session, has_answer, record_ids
from relive.authoring.learn.steps import Steps
from relive.authoring.learn.verbs import names_a_change
from relive.data.calls import RecordedCall
from relive.data.settings import ToolSettings
from relive.rules.reply_facts.rule import LEAST_WORDS_TAKEN
from relive.values.display import as_text
from relive.values.keys import value_key
from relive.values.names import name_words, word_set
from relive.values.text.facts import find_facts, texts_in
from relive.values.text.questions import is_question
from relive.values.text.tokens import stems_in, tokens_of

# A model may think or do sums without the tool, and be no worse for it.
_SCRATCH_WORDS = word_set("think thought reflect scratchpad calculate calculator compute")
_MOST_RECORDS = 20


class RequiredReads(Learner):
    """Sessions are of one kind if the user says the same in them, or if they share a read."""

    def __init__(self, steps: Steps) -> None:
        self._steps = steps
        self._always: dict[Hashable, frozenset[str]] = {}
        """For each kind, the reads that all of its sessions made."""
        self._sessions: Counter[str] = Counter()
        """How many made each read, and under "" how many made none."""

    def add(self, session: Session) -> None:
        if session.written:
            return
        reads = _reads(session)
        self._sessions.update(reads or [""])
        for kind in (session.request, *reads):
            if has_room(self._always, kind):
                self._always[kind] = self._always.get(kind, frozenset(reads)).intersection(reads)

    def for_case(self, session: Session) -> Proposals:
        return _answer_in_doubt(session) if session.written else self.of_reads(session)

    def of_reads(self, session: Session) -> Proposals:
        if not (reads := _reads(session)):
            return {}
        checks = self._steps.checks()
        used = [name for name in reads if session.replies_use(name)]
        asked = _asked_about(session)
        needed = [name for name in reads if name in asked or self._agree(name, session.request)]
        agreed = [name for name in needed if name in asked or self._goes_with(name, reads, name in checks)]
        reasons = {name: f"{name} looks like a check" for name in agreed if name in checks}
        others = [name for name in agreed if name not in checks]
        for name in (name for name in others if name in used):
            why = "the user asked about that" if name in asked else "no session of this kind skips it"
            reasons[name] = f"the replies use what {name} answered, and {why}"
        if all(name in checks for name in used) and (likely := self._likely(others, session)):
            name = _likeliest_source(session, likely)
            reasons[name] = (
                "no reply quotes one answer alone, so this is the read that they most likely rest on"
            )
        found = {}
        if reasons:
            entries = [entry for name in reads if name in reasons for entry in _entries(name, session)]
            found["expect_tools"] = Proposal(entries, "; ".join(reasons.values()))
        # The facts of a read that the same request may go without are an accident too.
        if not used or not set(used).isdisjoint(needed):
            found["reply_facts"] = Proposal(True, "with no write, what the replies say is the result")
        return found

    def _agree(self, read: str, kind: Hashable) -> bool:
        return read in self._always.get(kind, [read])

    def _goes_with(self, read: str, reads: list[str], is_check: bool) -> bool:
        """No session makes one of the other reads without it. A check need guard only one of them."""
        agreeing = [self._agree(read, other) for other in reads if other != read]
        return all(agreeing) or (is_check and any(agreeing))

    def _likely(self, reads: list[str], session: Session) -> list[str]:
        """Those that looked up words of the user's, or else those that are as usual as making no read."""
        said = stems_in(session.messages)
        on_topic = {call.name for call in session.calls if said & stems_in(texts_in([*call.fields.values()]))}
        usual = [name for name in reads if self._sessions[name] >= self._sessions[""]]
        return [name for name in reads if name in on_topic] or usual


def may_only_read(name: str, settings: ToolSettings | None) -> bool:
    """It counts as a write only because its name does not say, as that of `knowledge_base` does not."""
    is_guess = settings is not None and settings.guessed and not settings.statement
    return bool(is_guess) and not names_a_change(name_words(name))


def _answer_in_doubt(session: Session) -> Proposals:
    """To guess that a tool writes must not leave its answer unchecked."""
    if not all(may_only_read(name, session.tools.get(name)) for name in session.written):
        return {}
    as_reads = Session(
        session.recording, session.tools | dict.fromkeys(session.written, ToolSettings(writes=False))
    )
    answers = [call.observation.output for call in as_reads.reads if call.name in session.written]
    replies = stems_in(as_text(turn.output) for turn in session.recording.traces) - stems_in(session.messages)
    is_retold = len(replies & stems_in(texts_in(answers, field_names=False))) >= LEAST_WORDS_TAKEN
    if not is_retold and not any(map(as_reads.replies_use, session.written)):
        return {}
    names = " and ".join(sorted(session.written))
    return {"reply_facts": Proposal(True, f"{names} may only read, and then the replies are the result")}


def required_reads(session: Session) -> Proposals:
    """From one session alone, whether it writes or not."""
    return RequiredReads(Steps()).of_reads(session)


def _reads(session: Session) -> list[str]:
    names = list(dict.fromkeys(call.name for call in session.calls if not call.writes))
    return [name for name in names if _SCRATCH_WORDS.isdisjoint(name_words(name))] or names


def _asked_about(session: Session) -> set[str]:
    """The reads of a record that the user brought up. An id given on request may only identify them."""
    replies = ["", *(as_text(turn.output) for turn in session.recording.traces)]
    turns = zip(replies, session.messages, strict=False)
    said = _words([message for reply, message in turns if is_question(message) or not is_question(reply)])
    return {call.name for call in session.calls if _records_named(call, said)}


def _entries(read: str, session: Session) -> list[Any]:
    """Where the read was made for several records, one call must not stand for all that the user named."""
    calls = [call for call in session.calls if call.name == read and has_answer(call)]
    said, records = _words(session.messages), {}
    for call in calls if len({call.key for call in calls}) > 1 else ():
        named = {each for each in _records_named(call, said) if " " not in each}
        if args := {key: value for key, value in call.fields.items() if str(value) in named}:
            records[value_key(args)] = args
    if len(records) > _MOST_RECORDS:
        return [{"name": read, "min": len(records)}]
    return [{"name": read, "args": args} for args in records.values()] or [read]


def _records_named(call: RecordedCall, said: set[str]) -> set[str]:
    return {each for each in record_ids(call) if (words := _words([each])) and words <= said}


def _words(texts: list[str]) -> set[str]:
    return {token.key for text in texts for token in tokens_of(text) if token.role != "break"}


def _likeliest_source(session: Session, reads: list[str]) -> str:
    """The read whose answers have the most facts of the replies; of equals, the first."""
    facts = {fact for turn in session.recording.traces for fact in find_facts(turn.output)}
    return max(reads, key=lambda name: sum(fact in session.answer_facts[name] for fact in facts))
