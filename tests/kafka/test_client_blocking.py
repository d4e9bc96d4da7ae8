"""The blocking client, used as a threaded, pre-forking web server would."""

import asyncio
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from ayes.client import BlockingClient, Client, InvalidEvent, TermsConflict
from tests.support.clients import comment, score_with
from tests.support.commands import environment

pytest_plugins = ["tests.support.worlds"]

PREFORKING_SERVER = """
import gc, os, sys
from ayes.client import BlockingClient

ayes = BlockingClient()

def post(name):
    ayes.publish({"thread_id": "forked", "comment_id": name, "author_id": name, "created_at": 0})

post("before")
for number in range(2):
    if os.fork() == 0:
        gc.collect()
        post(f"child {number}")
        sys.exit()
    assert os.wait()[1] == 0
    post(f"parent {number}")
"""


def count_comments(connection, thread, at_least):
    async def read():
        async with Client(connection) as client:
            return (await score_with(client, thread, at_least)).comments

    return asyncio.run(read())


def test_threads_share_one_connection_which_close_ends(served):
    def client_threads():
        return sum(thread.name == "ayes client" for thread in threading.enumerate())

    with BlockingClient(served) as ayes, ThreadPoolExecutor(8) as pool:
        list(pool.map(ayes.publish, [comment("threaded", number) for number in range(200)]))
        assert client_threads() == 1
    assert client_threads() == 0
    assert count_comments(served, "threaded", 200) == 200


def test_a_forked_process_connects_anew_and_leaves_its_parent_s_connection_alone(served):
    variables = environment(AYES_BROKER=served.broker, AYES_PREFIX=served.prefix)
    server = subprocess.run([sys.executable, "-c", PREFORKING_SERVER], env=variables, timeout=90)
    assert server.returncode == 0
    assert count_comments(served, "forked", 5) == 5


def test_verdicts_and_errors_reach_the_calling_thread(served):
    with BlockingClient(served) as ayes:
        assert ayes.open_gate("blocking", timeout_seconds=0.1).route == "replan"
        with pytest.raises(TermsConflict):
            ayes.open_gate("blocking", plan="another")
        with pytest.raises(InvalidEvent, match="comment_id"):
            ayes.publish({"thread_id": "t"})
