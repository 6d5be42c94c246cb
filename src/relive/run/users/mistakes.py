"""What the simulated user may have done wrong, and what the agent therefore cannot be failed for."""

from collections.abc import Sequence

from msgspec import Struct, structs

from relive.data.evidence import Exchange
from relive.data.findings import Finding
from relive.rules.go_ahead import topics_in
from relive.run.transcripts.turns import RecordedTurn, asks_question, last_question, words_of
from relive.run.users.user import UserMessage
from relive.values.text.facts import KnownFacts, find_facts
from relive.values.text.questions import is_yes

_COURTESIES = topics_in("yes yeah sure fine please thanks thank right great good")
_CALLS = ("missing_write", "missing_call")
# A message that comes when all is said cannot have kept the agent from these.
_ALL_OWED = (*_CALLS, "missing_text", "missing_facts", "missing_decision", "no_reply")


class _Mistake(Struct):
    problem: str
    turn: int
    """The first turn that it may have changed, from 1."""
    still_owed: tuple[str, ...] = ()
    """The codes of the omissions that it does not explain."""

    def excuses(self, finding: Finding) -> bool:
        if finding.kind == "omission":
            return finding.code not in self.still_owed
        return finding.turn is None or finding.turn >= self.turn


class UserMistakes:
    """It follows one conversation. `start` turns came before it, and no call after `last_with_calls`."""

    def __init__(self, recorded: Sequence[RecordedTurn], start: int, last_with_calls: int) -> None:
        self._recorded, self._start, self._last_with_calls = recorded, start, last_with_calls
        self._script = [words_of(turn.message) for turn in recorded]
        self._found: list[_Mistake] = []

    def sent(self, message: UserMessage, exchanges: Sequence[Exchange], *, after_write: bool) -> None:
        text, is_asked = words_of(message.content), asks_question(exchanges[-1].reply)
        earlier = [words_of(each.prompt) for each in exchanges]
        if earlier.count(text) < self._script.count(text):
            return
        own, told = topics_in(text) - _COURTESIES, (words_of(each.reply) for each in exchanges)
        if text == self._script[0]:
            problem = "started again"
        elif earlier.count(text) > 1:
            problem = "kept repeating a message"
        elif own - topics_in(" ".join([*self._script, *told])):
            problem = "said what the recorded user did not"
        elif not is_asked or (after_write and (own or find_facts(text))):
            problem = "went on where the recorded user did not"
        else:
            return
        self._add(problem, exchanges, () if is_asked else self._still_owed(self._untold(exchanges)))

    def ended(self, exchanges: Sequence[Exchange]) -> None:
        reply = exchanges[-1].reply
        if asks_question(reply) and not self._is_closing(last_question(reply)):
            self._add("ended while the agent was asking a question", exchanges)
        elif (untold := self._untold(exchanges)) is not None:
            problem = f"ended without sending recorded message {self._start + untold + 1}"
            self._add(problem, exchanges, self._still_owed(untold))

    def failed(self, exchanges: Sequence[Exchange]) -> None:
        self._add("could not go on", exchanges)

    def excuse(self, findings: list[Finding]) -> list[Finding]:
        """What may be the user's doing becomes drift, and the first mistake that explains it is added."""
        changed, causes = [], []
        for finding in findings:
            cause = next((each for each in self._found if each.excuses(finding)), None)
            if cause and finding.status == "FAIL":
                causes.append(cause)
                is_omission = finding.kind == "omission"
                finding = structs.replace(finding, kind="omission" if is_omission else "drift")
                finding.excused = is_omission
            changed.append(finding)
        if not causes:
            return findings
        first = min(causes, key=lambda each: each.turn)
        message, fix = (
            f"the simulated user {first.problem}",
            "give it a stronger llm, or write a user function",
        )
        return [Finding("drift", "user_strayed", message, first.turn, fix=fix), *changed]

    def _add(self, problem: str, exchanges: Sequence[Exchange], still_owed: tuple[str, ...] = ()) -> None:
        self._found.append(_Mistake(problem, self._start + len(exchanges) + 1, still_owed))

    def _still_owed(self, untold: int | None) -> tuple[str, ...]:
        if untold is None:
            return _ALL_OWED
        return _CALLS if self._start + untold > self._last_with_calls else ()

    def _untold(self, exchanges: Sequence[Exchange]) -> int | None:
        """The first recorded message whose words and facts were not all sent. A yes needs a question."""
        said = [words_of(each.prompt) for each in exchanges]
        facts, words = KnownFacts(said), topics_in(" ".join(said)) | _COURTESIES
        for position, text in enumerate(self._script):
            is_told = topics_in(text) <= words or (is_yes(text) and len(topics_in(text) - words) < 2)
            if not (is_told and all(fact in facts for fact in find_facts(text))):
                return position
        return None

    def _is_closing(self, question: str) -> bool:
        """The recorded user left that one unanswered too."""
        recorded = last_question(self._recorded[-1].reply)
        return bool(recorded) and recorded.casefold() in question.casefold()
