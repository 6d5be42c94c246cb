"""What all learners share: how much evidence a rule takes, and how much they may remember."""

from collections.abc import Collection, Hashable

from relive.authoring.learn.proposal import Proposals
from relive.authoring.learn.session import Session

LEAST_IF_PLAIN = 3
"""So many sightings are no chance, where a name or an answer also says what they mean."""
LEAST_SESSIONS = 5
"""The same, where nothing does."""
LEAST_OF_A_KIND = 10
"""For a rule that holds only for some sessions or numbers, since one of many such holds by chance."""

MOST_REMEMBERED = 20_000
MOST_SAMPLES = 300
MOST_FIELDS = 200


class Learner:
    """It sees each session once, and is asked only when it has seen them all."""

    def add(self, session: Session) -> None:
        raise NotImplementedError

    def for_suite(self) -> Proposals:
        return {}

    def for_tools(self) -> dict[str, Proposals]:
        return {}

    def for_case(self, session: Session) -> Proposals:
        return {}


def has_room(held: Collection[Hashable], key: Hashable, most: int = MOST_REMEMBERED) -> bool:
    return key in held or len(held) < most
