"""Judging a kept attempt again, under other settings and with no agent."""

import zlib
from collections.abc import Iterable

from msgspec import Struct, structs

from relive.authoring.mend.measuring.journal import FindingKey, KeptAttempt
from relive.authoring.playback import play_attempt
from relive.data.findings import Finding, ReplayCheck
from relive.formats.fixture import from_bytes
from relive.formats.recording import Recording
from relive.rules.effects import Effects
from relive.run.attempt import Attempt
from relive.stubs.played import PlayedStubs
from relive.suites.case import Case
from relive.verdict.status import decide


class Playback(Struct):
    session: Recording
    attempt: Attempt
    stubs: PlayedStubs
    found: set[FindingKey]


class Judged(Struct):
    check: ReplayCheck | None
    """None if the agent would now be answered otherwise, so that nobody knows how it would go on."""
    playback: Playback | None = None

    @property
    def passed(self) -> bool:
        return self.check is not None and self.check.passed


def keys_of(findings: Iterable[Finding]) -> set[FindingKey]:
    return {_key(each) for each in findings if each.status}


def judged(kept: KeptAttempt, case: Case) -> Judged:
    """The attempt's own verdict, changed by as much as the settings change that on its playback.

    So what a playback cannot show still counts, such as a crash, a judge or a refused connection.
    """
    if kept.session is None:
        return Judged(kept.check)
    session = from_bytes(zlib.decompress(kept.session))
    attempt, stubs, now = play_attempt(case, session)
    playback = Playback(session, attempt, stubs, keys_of(now.findings))
    own, before = keys_of(kept.check.findings), set(kept.played)
    codes, has_changed = {code for _, code, _ in own}, playback.found != before
    if (
        stubs.withheld > kept.withheld
        or ("other_state" in codes and has_changed)
        or ("model_request" in codes and case.keys.ignore_in_prompt != kept.ignored_in_prompt)
    ):
        return Judged(None, playback)
    check = structs.replace(kept.check, extra_writes=_extra_writes(kept.check, now, stubs))
    if has_changed:
        # A sandbox's writes were judged by the state that they left.
        by_state = stubs.world.sandboxed if case.keys.effects == "state" else ()
        findings = [each for each in check.findings if _key(each) not in before - playback.found]
        findings += [
            each
            for each in now.findings
            if _key(each) in playback.found - before - own
            and not (each.tool in by_state and each.code in Effects.relaxable)
        ]
        has_drifted = any(each.kind == "drift" for each in findings)
        unexcused = [structs.replace(each, excused=False) for each in findings]
        check.status, check.findings = decide(unexcused, has_drifted=has_drifted)
    return Judged(None if stubs.misled and not check.passed else check, playback)


def _key(finding: Finding) -> FindingKey:
    return finding.kind, finding.code, finding.cause


def _extra_writes(own: ReplayCheck, now: ReplayCheck, stubs: PlayedStubs) -> list[str]:
    """Only today's code may know that a tool writes."""
    known = {call.name for call in stubs.log if call.writes is not None}
    return sorted({*now.extra_writes, *(name for name in own.extra_writes if name not in known)})
