"""What a new user meets: pin one trial's good runs, edit nothing, and play the other trials' whole runs."""

import json
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import tomlkit

import relive
from benchmarks import trials
from benchmarks.learned_rules import DATA_SETS
from relive.authoring.pin import pin
from relive.suites.case import CaseRecordings
from relive.suites.folder import SUITE_FILE, read_cases

HEADER = [
    "| Suite | Data | Good runs: PASS / FAIL / DRIFT | Bad runs: PASS / FAIL / DRIFT | Why good runs fail |",
    "|---|---|---|---|---|",
]
AS_PINNED, OPTIONAL, POOLED = SUITES = ("As pinned", "Hand-over `optional`", "And pooled answers")
HAND_OVER = "transfer_to_human_agents"
# Telecom's reward grades the hand-over, so there it is no matter of choice.
UNGRADED_IN = ("airline", "retail")


class Player:
    """Both sides of a real run. A replay opens with the case's own message, which only gets a greeting."""

    def __init__(self, run):
        self._turns = iter(turns_of(run))
        self._calls, self._reply = [], "Hello! How can I help?"

    def user(self, case, history):
        message, self._calls, self._reply = next(self._turns, (None, [], ""))
        return message

    def agent(self, prompt, tools):
        try:
            for name, arguments in self._calls:
                tools[name](arguments)
        except relive.StubMissError:
            self._turns = iter(())
            return "Sorry, I cannot go on."
        return self._reply


def turns_of(run):
    """(message, calls, reply) for each message of the user that the agent answered."""
    answers = []
    for message in run["messages"]:
        if message["role"] == "user":
            answers.append((message["content"], []))
        elif message["role"] == "assistant" and answers:
            answers[-1][1].append(message)
    for prompt, said in answers:
        asked = [call["function"] for each in said for call in each.get("tool_calls") or ()]
        if said:
            calls = [(each["name"], json.loads(each["arguments"])) for each in asked]
            yield prompt, calls, trials.replies_of({"messages": [each for each in said if each["content"]]})


def verdicts(data, domain, suites=SUITES, *, with_own=False):
    """(suite, the pinned run, the played run, its result) for each pair of a task's runs."""
    path = Path(data) / DATA_SETS[domain]
    runs = {run["id"]: run for run in map(json.loads, path.read_text("utf-8").splitlines())}
    recordings = {each.session_id: each for each in relive.import_sessions(path)}
    by_task, good_by_trial = defaultdict(list), defaultdict(list)
    for name, run in runs.items():
        by_task[run["metadata"]["task"]].append(run)
        if is_good(run):
            good_by_trial[run["metadata"]["trial"]].append(recordings[name])
    for good in good_by_trial.values():
        with tempfile.TemporaryDirectory() as scratch:
            pin(good, folder := Path(scratch))
            for suite in suites:
                if suite != AS_PINNED and domain in UNGRADED_IN:
                    _make_optional(folder / SUITE_FILE)
                for case in read_cases(folder):
                    first = runs[case.name]
                    others = [run for run in by_task[first["metadata"]["task"]] if run is not first]
                    for second in [first] * with_own + others:
                        also = [recordings[run["id"]] for run in others if run is not second]
                        pooled = case.with_recordings(CaseRecordings(case.recording(), also))
                        yield suite, first, second, _play(pooled if suite == POOLED else case, second)


def is_good(run):
    return run["metadata"]["reward"] == 1


def _make_optional(path):
    table = tomlkit.parse(path.read_text("utf-8"))
    table["tools"].setdefault(HAND_OVER, {})["optional"] = True
    path.write_text(tomlkit.dumps(table), "utf-8")


def _play(case, run):
    player = Player(run)
    return relive.ReplayCase(case).run(player.agent, user=player.user)


def count(data, domains=DATA_SETS, suites=SUITES):
    """By suite and data set: the verdicts, and the codes of the findings that failed good runs."""
    statuses, codes = defaultdict(Counter), defaultdict(Counter)
    for domain in domains:
        for suite, _, run, check in verdicts(data, domain, suites):
            for row in ((suite, domain), (suite, "all three")):
                statuses[row][is_good(run), check.status] += 1
                codes[row].update(
                    {each.code for each in check.findings if each.status == "FAIL" and is_good(run)}
                )
    return statuses, codes


def measure(data, quick):
    statuses, codes = count(data, ["telecom"] if quick else DATA_SETS)
    for row in ((suite, domain) for suite in SUITES for domain in (*DATA_SETS, "all three")):
        good, bad = (
            " / ".join(str(statuses[row][quality, status]) for status in ("PASS", "FAIL", "DRIFT"))
            for quality in (True, False)
        )
        why = ", ".join(f"{code} ({times})" for code, times in codes[row].most_common())
        yield f"| {' | '.join(row)} | {good} | {bad} | {why or '-'} |"
