"""The notices that tell a vote of an event that was refused, so that it is not decided without it."""

from contextlib import suppress
from hashlib import blake2s
from typing import Annotated, Any, Literal, TypeVar

from pydantic import Field, StrictBool, ValidationError
from pydantic_core import from_json

from ayes_schemas import limits
from ayes_schemas.fields import Binding, Id, Model, OptionalId, OptionalStance, Time, Version, number_within
from ayes_schemas.terms import ThreadUpdated

M = TypeVar("M", bound=Model)


class CommentRefused(Model):
    """Tells a vote that a comment could not be read. Its author is unclear until they are heard again."""

    type: Literal["comment.refused"] = "comment.refused"
    thread_id: Id = Field(description="The thread's id.")
    comment_id: Id = Field(description="The comment's id, which is unique in its thread.")
    author_id: OptionalId = Field(None, description="Default: the author of the stored comment.")
    created_at: Time | None = Field(None, description="Default: just after the author's latest comment.")
    edited: bool = Field(False, description="Whether it was an edit or a delete.")
    version: Version | None = Field(None, description="As in the refused comment.")
    updated_at: Time | None = Field(None, description="As in the refused comment.")
    stance: OptionalStance = Field(None, description="Only block matters: the comment may have been one.")
    weight: Annotated[float, number_within(0, limits.MAX_WEIGHT)] | None = Field(
        None, description="As in the refused comment."
    )
    group: OptionalId = Field(None, description="As in the refused comment.")
    binding: Binding = Field(None, description="As in the refused comment.")
    unverified: StrictBool | None = Field(None, description="As in the refused comment.")
    ignore_case: StrictBool | None = Field(None, description="As in the refused comment.")


class TermsRefused(Model):
    """Tells a vote that an update of its terms could not be read. An open vote waits for a later one."""

    type: Literal["terms.refused"] = "terms.refused"
    thread_id: Id = Field(description="The thread's id.")
    fields: list[Id] = Field([], max_length=64, description="The terms that it seems to have set.")
    number: Version | None = Field(None, description="The vote that it was meant for. Default the open one.")


def notice_of(raw: bytes | None) -> CommentRefused | TermsRefused | None:
    """Gives the notice for a refused event, if enough of it can be read to tell whose it was."""
    try:
        fields = from_json((raw or b"").decode("utf-8-sig", "replace"), allow_partial=True)
    except ValueError:
        return None
    if not isinstance(fields, dict):
        return None
    kind = str(fields.pop("type", None))
    if "specversion" in fields and isinstance(data := fields.get("data"), dict):
        kind, fields = str(data.pop("type", kind)), data
    if not fields.keys().isdisjoint(("gate_id", "plan_id")) and "comment_id" not in fields:
        return None
    if kind.endswith("comment.ruled"):
        return None  # The comment that it names was read, and stands.
    is_edit = kind.endswith(("comment.edited", "comment.deleted"))
    if is_edit or kind.endswith("comment.posted") or not fields.keys().isdisjoint(("stance", "body")):
        unnamed = f"refused-{blake2s(raw or b'', digest_size=8).hexdigest()}"
        # A stance that cannot be read may have been meant as a block.
        stand_ins = {"comment_id": unnamed, "stance": "block"}
        return _readable_part(CommentRefused, {"comment_id": unnamed, **fields, "edited": is_edit}, stand_ins)
    stamp = ("thread_id", "version", "updated_at", "by", "reason", "routine", "recorded")
    terms = sorted({ThreadUpdated.nearest_field(name) or "" for name in [*fields][:64]} - {"", *stamp})
    if terms or kind.endswith(("thread.updated", "thread.closed")):
        return _readable_part(TermsRefused, {"thread_id": fields.get("thread_id"), "fields": terms}, {})
    return None


def _readable_part(model: type[M], fields: dict[str, Any], stand_ins: dict[str, Any]) -> M | None:
    """Validates the fields, with each one that is at fault left out or replaced by its stand-in."""
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        at_fault = {fault["loc"][0] for fault in error.errors(include_input=False)}
    sound = {name: value for name, value in fields.items() if name not in at_fault}
    with suppress(ValidationError):
        return model.model_validate(sound | {name: stand_ins[name] for name in stand_ins.keys() & at_fault})
    return None
