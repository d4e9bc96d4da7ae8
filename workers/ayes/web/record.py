"""The route that streams a thread's record."""

from contextlib import suppress

import orjson
from aiohttp import web

from ayes.runtime.errors import Unavailable
from ayes.web.models import SubjectParameters
from ayes.web.owners import Owners
from ayes.web.queries import RecordQuery
from ayes.web.replies import Refused, parameters_of
from ayes.web.stream.writing import write

GROUPS_PER_PAGE = 500


async def send_record(owners: Owners, request: web.Request) -> web.StreamResponse:
    """Sends the record a page at a time.

    If it cannot be finished, or a decision or an erasure comes between two pages, the connection is cut. So
    no reader takes half a record for a whole one.
    """
    query = RecordQuery(subject=parameters_of(request, SubjectParameters).id, limit=GROUPS_PER_PAGE)
    if (page := await owners.ask(query)) is None:
        raise Refused(404, f"No thread has the id {query.subject}.")
    response = web.StreamResponse(headers={"Content-Type": "application/jsonl"})
    await response.prepare(request)
    if request.method == "HEAD":
        return response
    edition, mark = page["totals"], {"x_record": True}  # The mark tells a reader to add no terms of its own.
    with suppress(Refused, Unavailable, ConnectionError, TimeoutError):
        while page and page["totals"] == edition:
            if events := [event for group in page["items"] for event in group]:
                events[0], mark = events[0] | mark, {}
                await write(response, [orjson.dumps(event) + b"\n" for event in events])
            if page["next"] is None:
                return response
            page = await owners.ask(query.model_copy(update={"after": page["next"]}))
    if request.transport:
        request.transport.abort()
    return response
