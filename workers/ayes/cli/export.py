"""The command ayes export, which prints threads' records."""

import sys
from typing import Annotated

from cyclopts import Parameter

from ayes.cli.flags import ReadToken, Url
from ayes.cli.reading import read_from
from ayes.client.http.transport import DEFAULT_URL, PAGE_SIZE, HttpTransport, Json


def export(
    *thread_ids: Annotated[str, Parameter(help="The threads' ids. Default: every thread.")],
    url: Url = DEFAULT_URL,
    read_token: ReadToken = None,
) -> None:
    async def read(worker: HttpTransport) -> Json:
        page: Json = {"items": [{"thread_id": name} for name in thread_ids], "next": None}
        if not thread_ids:
            page = await worker.get("v1/threads", limit=PAGE_SIZE)
        while True:
            for score in page["items"]:
                await worker.copy_record(score["thread_id"], sys.stdout.buffer.write)
            if not page["next"]:
                return page
            page = await worker.get("v1/threads", limit=PAGE_SIZE, cursor=page["next"])

    read_from(url, read_token, read)
    sys.stdout.flush()
