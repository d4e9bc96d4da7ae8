"""Getting and keeping a token, from a local endpoint or a function."""

import asyncio
import threading
from types import SimpleNamespace

import pytest
from aiohttp import web

from ayes.client import Connection, SetupError
from ayes.kafka import oauth
from ayes.kafka.oauth import Function
from ayes.kafka.patches.login import LoginFailed, LoginRefused
from tests.support.broker import free_port
from tests.support.issuer import CLIENT_SECRET, Issuer, refusal
from tests.support.receivers import serving


def provider(**settings):
    return Connection(**settings).client_options()["sasl_oauth_token_provider"]


@pytest.fixture
async def issuer():
    async with serving(Issuer(seconds=1000)) as served:
        yield served


async def test_one_token_serves_all_until_half_its_life_and_bridges_an_outage_until_its_end(
    issuer, monkeypatch
):
    now, settings = 1e9, issuer.settings()
    monkeypatch.setattr(oauth, "time", SimpleNamespace(time=lambda: now))

    async def tokens():
        return set(await asyncio.gather(*(provider(**settings).token() for _ in range(10))))

    assert await tokens() == {issuer.issued[0]}
    now += 499
    assert await asyncio.to_thread(asyncio.run, tokens()) == {issuer.issued[0]}
    now += 2
    assert (await tokens(), issuer.requests) == ({issuer.issued[1]}, 2)

    issuer.fault = refusal
    now += 600
    assert (await tokens(), await tokens(), issuer.requests) == ({issuer.issued[1]}, {issuer.issued[1]}, 3)
    now += 400
    with pytest.raises(LoginRefused):
        await provider(**settings).token()

    issuer.fault = None
    now += oauth.PAUSE_SECONDS
    assert await tokens() == {issuer.issued[2]}
    provider(**settings).note_rejection()
    now += oauth.PAUSE_SECONDS
    assert await tokens() == {issuer.issued[3]}


@pytest.mark.parametrize(
    ("fault", "kind", "message"),
    [
        (refusal, LoginRefused, "401 with invalid_client"),
        (lambda: web.Response(status=302, headers={"Location": "/other"}), LoginRefused, "302"),
        (lambda: web.Response(text="<html>"), LoginRefused, "200 with no access_token"),
        (lambda: web.json_response({"access_token": "a\x01b=c"}), LoginRefused, "one string"),
        (lambda: web.Response(status=429), LoginFailed, "429"),
        (lambda: web.json_response([1], status=503), LoginFailed, "503"),
    ],
)
async def test_an_endpoints_fault_is_named_without_the_secret(issuer, fault, kind, message):
    issuer.fault = fault
    with pytest.raises(LoginFailed, match=f"{issuer.url}.*{message}") as raised:
        await provider(**issuer.settings()).token()
    assert (type(raised.value), issuer.requests) == (kind, 1)
    assert CLIENT_SECRET not in str(raised.value)


async def test_an_endpoint_that_is_down_is_no_refusal(issuer):
    with pytest.raises(LoginFailed, match="cannot be reached") as raised:
        await provider(**issuer.settings() | {"oauth_token_url": f"http://127.0.0.1:{free_port()}"}).token()
    assert type(raised.value) is LoginFailed


@pytest.mark.parametrize(
    ("call", "message"), [(lambda: 1 / 0, "failed: ZeroDivisionError"), (lambda: ("t", 900), "one string")]
)
async def test_a_functions_fault_is_named(call, message):
    with pytest.raises(LoginFailed, match=f"mine:token .*{message}"):
        await oauth.TokenProvider(Function("mine:token", call), None).token()


async def test_a_function_that_hangs_is_given_up(monkeypatch):
    monkeypatch.setattr(oauth, "FETCH_SECONDS", 0.01)
    with pytest.raises(LoginFailed, match="gave no token within"):
        await oauth.TokenProvider(Function("mine:token", (released := threading.Event()).wait), None).token()
    released.set()


@pytest.mark.parametrize("name", ["absent_module:token", "math:absent", "math:pi", "not a name"])
def test_a_function_that_cannot_be_loaded_is_named(name):
    with pytest.raises(SetupError, match=name):
        provider(sasl_mechanism="OAUTHBEARER", oauth_token_source=name)


def test_extensions_go_with_the_token():
    source = {"sasl_mechanism": "OAUTHBEARER", "oauth_token_source": "tests.support.issuer:signer"}
    assert provider(**source, oauth_extensions="a=b-1,c=d=").extensions() == {"a": "b-1", "c": "d="}
