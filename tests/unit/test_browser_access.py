"""Named origins, and tickets for the stream."""

import json

import pytest
from aiohttp.test_utils import make_mocked_request

from ayes.errors import SetupError
from ayes.settings import Settings
from ayes.web.access import Access
from ayes.web.models import Followed
from ayes.web.replies import Refused
from ayes.web.routes import PUBLIC
from ayes.web.tokens import DAY_SECONDS, LIFE_SECONDS, Tickets


def test_a_ticket_is_good_on_any_worker_until_it_expires():
    followed = Followed(thread_id=["t"])
    ticket = Tickets("token", lambda: 1000).issue(followed)
    Tickets("token", lambda: 1000 + LIFE_SECONDS).check(ticket, followed)
    for token, now, sent in (
        ("token", 1001 + LIFE_SECONDS, ticket),
        ("other", 1000, ticket),
        ("token", 1000, f"9{ticket}"),
        ("token", 1000, "é"),
        ("token", 1000, ""),
    ):
        with pytest.raises(Refused, match="wrong or has expired"):
            Tickets(token, lambda now=now: now).check(sent, followed)


async def test_a_meter_s_ticket_lasts_for_its_days():
    request = make_mocked_request("POST", "/v1/meter/tickets?thread_id=t&days=30")
    ticket = json.loads((await Tickets("token", lambda: 0).meter_ticket(request)).body)["ticket"]
    Tickets("token", lambda: 30 * DAY_SECONDS).check_meter(ticket, "t")
    with pytest.raises(Refused, match="expired"):
        Tickets("token", lambda: 30 * DAY_SECONDS + 1).check_meter(ticket, "t")


@pytest.mark.parametrize(
    "followed",
    [{}, {"thread_id": ["u"]}, {"thread_id": ["t", "u"]}, {"gate_id": ["t"]}, {"thread_id": ["g"]}],
)
def test_a_ticket_opens_only_what_it_names(followed):
    tickets = Tickets("token")
    ticket = tickets.issue(Followed(thread_id=["t", "t2"], gate_id=["g"]))
    tickets.check(ticket, Followed(thread_id=["t2"], gate_id=["g"]))
    with pytest.raises(Refused, match="Follow only"):
        tickets.check(ticket, Followed(**followed))


async def test_with_no_token_only_named_origins_are_let_in():
    access = Access(Settings(cors_origins="HTTPS://Forum.example:443/, http://localhost:3000"))

    async def check(origin, host="localhost:6066", path="/v1/threads"):
        request = make_mocked_request("GET", path, {"Origin": origin, "Host": host})
        await access.check(request, PUBLIC["threads"].needs)

    await check("https://forum.example")
    await check("http://localhost:3000")
    for refused in (
        ("http://forum.example",),
        ("https://forum.example.org",),
        ("https://forum.example", "rebound.example"),
        ("https://forum.example", "localhost:6066", "/internal/figures"),
    ):
        with pytest.raises(Refused):
            await check(*refused)


@pytest.mark.parametrize("text", ["*", "null", "a.example", "https://*.example", "https://a.example/page"])
def test_what_is_no_origin_is_refused(text):
    with pytest.raises(SetupError, match="AYES_CORS_ORIGINS"):
        Access(Settings(cors_origins=text))
