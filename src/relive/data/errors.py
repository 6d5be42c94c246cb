"""The errors that Relive raises on purpose. Each message names the place and the cure."""


class ReliveError(Exception):
    """An expected error: the command line prints it as one line and exits with 2."""


class FormatError(ReliveError, ValueError):
    """A file or value cannot be read as a session."""


class SuiteError(ReliveError, ValueError):
    """A suite, a case or an option of a run is not valid."""


class SessionLoadError(ReliveError):
    """A session cannot be fetched from the server."""


class NoSuiteError(SuiteError, SessionLoadError):
    """A name stands for neither a folder nor a scenario set."""


class StubMissError(ReliveError, LookupError):
    """The recorded world has no truthful answer for a call."""


class UntiedCallError(StubMissError):
    """A tool was called during a replay from a place that belongs to no running case."""


class RefusedConnectionError(ConnectionRefusedError):
    """The network guard kept the agent from reaching a host."""


class RecordedToolError(Exception):
    """A recorded failure whose own exception class is unknown here."""


class MissingExtraError(ReliveError, ImportError):
    """A feature needs packages that the base install leaves out."""

    def __init__(self, feature: str, extra: str) -> None:
        super().__init__(
            f"{feature} needs the '{extra}' extra: in a clone of Relive, run pip install \".[{extra}]\""
        )
