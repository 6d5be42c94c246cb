"""Reading the calls that went through, and keeping a folder's fixtures up to date with them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from itertools import chain
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

from msgspec import Struct, field

from relive.connect.mcp.saving import SavingPace, check_destination
from relive.connect.recorder.calls import ModelCall, Tree, TurnNode
from relive.connect.recorder.conversations import Conversations, may_end_turn
from relive.connect.recorder.linking import Linker
from relive.connect.recorder.names import fixture_path
from relive.connect.recorder.side_calls import SideCalls
from relive.data.errors import ReliveError
from relive.data.recording import GENERATION, Observation
from relive.formats.files import write_atomically
from relive.formats.fixture import SUFFIX
from relive.formats.fixture_writer import to_bytes
from relive.messages.apis.background import fetched_id, is_unfinished
from relive.messages.apis.stored_items import StoredItems
from relive.messages.apis.traffic import ChatOutcome, ChatRequest, SentRequest, chat_request_at, outcome_of
from relive.messages.asked.roles import system_prompt
from relive.messages.message import ChatMessage
from relive.redaction.environment import environment_secrets, secrets_in
from relive.redaction.model_requests import kept_request
from relive.redaction.redactor import Redactor, redact_recording


class Passage(Struct, eq=False):
    """A request and as much of its response as has come."""

    sent: SentRequest
    start: str
    end: str = ""
    """When the latest piece came."""
    status: int | None = None
    pieces: list[bytes] = []
    failure: str | None = None
    is_over: bool = False


class _Files(Struct):
    """Those of one tree."""

    paths: dict[TurnNode, Path] = {}
    """By the last turn that each holds."""
    unfinished: int = 0
    pace: SavingPace = field(default_factory=SavingPace)


class Fixtures:
    """For one thread at a time."""

    def __init__(self, folder: Path, redact: Sequence[str], warn: Callable[[str], None]) -> None:
        check_destination(folder / f"*{SUFFIX}", redact)
        self._folder, self._redact, self._warn = folder, redact, warn
        self._linker, self._side_calls, self._stored = Linker(), SideCalls(), StoredItems()
        self._files: defaultdict[Tree, _Files] = defaultdict(_Files)
        self._behind: dict[Tree, bool] = {}
        """Each with whether a turn has finished since it was saved."""
        self._in_background: dict[str, tuple[ChatRequest, Passage]] = {}
        self._secrets = set(environment_secrets())
        self._has_failed = False
        self.unread: Counter[str] = Counter()
        """The requests that were no model calls, by method and path."""
        self.calls = 0
        self.last_error: str | None = None

    @property
    def written(self) -> int:
        return sum(len(each.paths) for each in self._files.values())

    @property
    def unfinished(self) -> int:
        return sum(each.unfinished for each in self._files.values())

    def add(self, passage: Passage, *, only_if_whole: bool = False) -> bool:
        """Says whether it was taken."""
        sent, fetched = passage.sent, fetched_id(passage.sent.method, passage.sent.path) or ""
        asked, first = self._in_background.get(fetched) or (chat_request_at(sent), passage)
        outcome = asked and outcome_of(asked, passage.status or 0, b"".join(passage.pieces))
        if only_if_whole and not (outcome and outcome.body and outcome.is_whole):
            return False
        query = dict(parse_qsl(sent.query))
        # A provider's error may repeat the key.
        self._secrets.update(secrets_in([*sent.headers.items(), ("api_key", query.get("key", ""))]))
        if not asked or not outcome:
            self.unread[f"{sent.method} {sent.path}"] += 1
        elif outcome.body and outcome.is_whole and is_unfinished(outcome.body):
            self._in_background[str(outcome.body.get("id"))] = asked, first
        elif first is passage or outcome.body:
            self._in_background.pop(fetched, None)
            self._add_call(asked, outcome, first.start, passage)
        return True

    def _add_call(self, asked: ChatRequest, outcome: ChatOutcome, start: str, passage: Passage) -> None:
        fields: dict[str, Any] = {"captured": False} | outcome.fields
        if not outcome.is_whole:
            fields |= {"level": "ERROR", "error": passage.failure or "the response did not come to its end"}
            if ChatMessage.of(outcome.message or {}).tool_calls:
                fields |= {"output": None, "captured": False, "metadata": {}}
        observation = Observation("", GENERATION, asked.api.name, input=asked.messages, **fields)
        observation.model, observation.request = asked.model, kept_request(asked.rest)
        observation.start_time, observation.end_time = start, passage.end or start
        body = self._stored.spelled_out(asked.body)
        whole = asked.messages if body is asked.body else asked.api.read_request(body)[0]
        self._stored.add(outcome.body or {})
        messages = [ChatMessage.of(each) for each in whole if each["role"] not in ("system", "developer")]
        call = ModelCall(observation, system_prompt(asked.messages), messages)
        self._linker.add(call, messages, (outcome.body or {}).get("id"))
        observation.input = call.turn.tree.table.share(asked.messages)
        if call.parent and call.parent.observation.request == observation.request:
            observation.request = call.parent.observation.request
        self.calls, self.last_error = self.calls + 1, self._masked(observation.error) or self.last_error
        tree, host = call.turn.tree, (call.turn.parent or call.turn).host
        self._behind[tree] = self._behind.get(tree, False) or may_end_turn(call)
        for turn in [*self._side_calls.add(call, messages), *([host] if host else ())]:
            self._behind[turn.tree] = True

    def _masked(self, text: str | None) -> str | None:
        if text is None:
            return None
        redactor = Redactor(self._redact)
        redactor.add_secrets(self._secrets)
        return redactor.text(text)

    def save_due(self, *, at_once: bool = False) -> float | None:
        """Gives the seconds until the next is due. A full disk must not break the program's session."""
        waits = []
        for tree in [tree for tree, is_due in self._behind.items() if is_due or at_once]:
            if (wait := self._files[tree].pace.wait()) > 0 and not at_once:
                waits.append(wait)
            elif (error := self._try_to_save(tree, has_ended=False)) and not self._has_failed:
                self._warn(f"{error}; Relive will try again")
                self._has_failed = True
        return min(waits, default=None)

    def finish(self, *, has_ended: bool) -> None:
        """`has_ended` is as for `Conversations`. Raises the first error, once all the others are saved."""
        trees = {*self._behind, *(tree for tree, files in self._files.items() if files.unfinished)}
        if errors := [error for tree in trees if (error := self._try_to_save(tree, has_ended=has_ended))]:
            raise errors[0]

    def _try_to_save(self, tree: Tree, *, has_ended: bool) -> ReliveError | None:
        """One conversation's fault must not cost the others."""
        try:
            self._save(tree, has_ended=has_ended)
        except ReliveError as error:
            return error
        except Exception as error:
            return ReliveError(f"a conversation could not be saved ({type(error).__name__})")
        return None

    def _save(self, tree: Tree, *, has_ended: bool) -> None:
        files = self._files[tree]
        with files.pace.saving():
            conversations = Conversations(tree, has_ended=has_ended)
            branches, files.unfinished = list(conversations.branches()), conversations.unfinished
            # Those turns have proved to be side calls, which their hosts' fixtures hold.
            gone = files.paths.keys() - chain(*branches)
            for branch in branches:
                saved = next((turn for turn in (*branch, *gone) if turn in files.paths), branch[-1])
                masked = redact_recording(conversations.recording(branch), self._redact, self._secrets)
                path = fixture_path(self._folder, masked, files.paths.get(saved))
                masked.session_id = path.name.removesuffix(SUFFIX)
                write_atomically(path, to_bytes(masked))
                earlier, files.paths[branch[-1]] = files.paths.pop(saved, path), path
                if earlier != path:
                    earlier.unlink(missing_ok=True)
            for turn in files.paths.keys() & gone:
                files.paths.pop(turn).unlink(missing_ok=True)
        self._behind.pop(tree, None)
