"""What the replies of several routes share."""

from typing import Annotated, Any, Generic, TypeVar

from msgspec import Meta, Struct

Time = Annotated[str, Meta(extra_json_schema={"format": "date-time"})]

_Entry = TypeVar("_Entry")


class Reply(Struct, rename="camel"):
    pass


class Stamped(Reply):
    created_at: Time
    updated_at: Time


class Message(Reply):
    message: str


class Paging(Reply):
    page: int
    limit: int
    total_items: int
    total_pages: int
    cursor: str | None


class Listed(Reply, Generic[_Entry]):
    data: list[_Entry]
    meta: Paging


class Health(Reply):
    status: str
    version: str


class Organization(Reply):
    id: str
    name: str


class Project(Reply):
    id: str
    name: str
    organization: Organization
    metadata: dict[str, Any]


class Projects(Reply):
    data: list[Project]


class Status(Message):
    """How an OTLP route refuses: a `google.rpc.Status`."""

    code: int


class PartialSuccess(Reply):
    """What was not stored, and why. OTLP's JSON spells a count as text."""

    error_message: str
    rejected_spans: str = "0"
    rejected_log_records: str = "0"
    rejected_data_points: str = "0"


class Exported(Reply):
    partial_success: PartialSuccess | None = None
