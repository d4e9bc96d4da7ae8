"""The parts of the HTTP API that need no worker."""

from types import SimpleNamespace

import pytest
from aiohttp import web
from aiohttp.test_utils import TestClient, TestServer, make_mocked_request

from ayes.settings import Settings
from ayes.web import install_routes
from ayes.web.models import StreamParameters
from ayes.web.openapi import document
from ayes.web.reads import Reads
from ayes.web.replies import Refused
from ayes.web.stream.updates import Backlog, RowCache, bundles_of, labels_of, update_of
from ayes_schemas import limits


def score(thread_id, revision):
    return update_of({"type": "thread.scored", "thread_id": thread_id, "revision": revision})


def test_the_cache_answers_an_old_row_with_the_newest_and_forgets_the_least_recent():
    cache = RowCache(capacity=5000)
    assert [cache.newest(score("t", revision)).revision for revision in (5, 3, 5, 8, 7)] == [5, 5, 5, 8, 8]
    verdict = cache.newest(update_of({"type": "gate.decided", "gate_id": "t"}))
    last_round = {"type": "gate.asked", "gate_id": "t", "round": limits.CLARIFY_ITERATIONS}
    assert cache.newest(update_of(last_round)) == verdict
    for number in range(20):
        cache.newest(score(str(number), 1))
    assert cache.newest(score("t", 1)).revision == 1


def test_a_backlog_merges_updates_of_one_row_and_overflows_with_many_rows():
    backlog = Backlog(labels_of(StreamParameters()), capacity=1000)
    assert all(backlog.put(bundles_of([score("t", revision)])) for revision in range(1000))
    assert backlog.take() == [score("t", 999).frame]
    assert not all(backlog.put(bundles_of([score(str(number), 1)])) for number in range(30))


def app_of(**node):
    app = web.Application()
    install_routes(SimpleNamespace(settings=Settings(), web_app=app, **node))
    return app


def test_the_document_names_every_route_but_the_internal_ones():
    served = {(route.resource.canonical, route.method.lower()) for route in app_of().router.routes()}
    public = {(path, verb) for path, verb in served if verb != "head" and not path.startswith("/internal/")}
    assert public == {(path, verb) for path, verbs in document()["paths"].items() for verb in verbs}


async def test_an_ailment_fails_the_health_probe_and_a_bug_is_a_problem_that_tells_nothing():
    def owners():
        raise RuntimeError("private")

    app = app_of(problem=lambda: "the comments agent has stopped", owners=owners)
    async with TestClient(TestServer(app)) as client:
        health, threads = await client.get("/healthz"), await client.get("/v1/threads")
        assert health.status == 503 and "the comments agent has stopped" in await health.text()
        assert (threads.status, threads.content_type) == (500, "application/problem+json")
        assert "private" not in await threads.text()


async def test_a_deleted_thread_is_not_advised_to_set_a_rule():
    async def ask(query):
        return {"status": "deleted"} if query.kind == "score" else None

    request = make_mocked_request("GET", "/v1/threads/t/vote", match_info={"id": "t"})
    with pytest.raises(Refused, match="Thread t is deleted"):
        await Reads(SimpleNamespace(ask=ask)).vote(request)
