"""What the replies of several routes share."""

from typing import Annotated, Any, Generic, TypeVar

from msgspec import Meta, Struct, field

Time = Annotated[str, Meta(extra_json_schema={"format": "date-time"})]

_Entry = TypeVar("_Entry")


class ApiObject(Struct, rename="camel"):
    pass


class Stamped(ApiObject):
    created_at: Time
    updated_at: Time


class OfSet(Stamped):
    set_id: str = field(name="datasetId")
    set_name: str = field(name="datasetName")


class Message(ApiObject):
    message: str


class Paging(ApiObject):
    page: int
    limit: int
    total_items: int
    total_pages: int
    cursor: str | None


class Listed(ApiObject, Generic[_Entry]):
    data: list[_Entry]
    meta: Paging


class Health(ApiObject):
    status: str
    version: str


class Organization(ApiObject):
    id: str
    name: str


class Project(ApiObject):
    id: str
    name: str
    organization: Organization
    metadata: dict[str, Any]


class Projects(ApiObject):
    data: list[Project]


class Status(Message):
    """How an OTLP route refuses: a `google.rpc.Status`."""

    code: int


class PartialSuccess(ApiObject):
    """What was not stored, and why. OTLP's JSON spells a count as text."""

    error_message: str
    rejected_spans: str = "0"
    rejected_log_records: str = "0"
    rejected_data_points: str = "0"


class Exported(ApiObject):
    partial_success: PartialSuccess | None = None
