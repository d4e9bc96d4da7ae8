"""A whole forum: it publishes comments, puts each thread to a vote, and shows anyone a live meter."""

import os
import uuid
from datetime import UTC, datetime

from flask import Flask, redirect, render_template_string, request

from ayes.client import BlockingClient

app = Flask(__name__)
ayes = BlockingClient()  # AYES_BROKER is the worker's address, and the tokens come from their variables.
PUBLIC_URL = os.environ.get("METER_URL") or os.environ["AYES_BROKER"]  # where browsers reach the worker

PAGE = """<!doctype html>
<html lang="en">
<meta name="viewport" content="width=device-width">
<title>{{ thread }}</title>
<script src="{{ public_url }}/v1/meter.js" defer></script>
<main>
  <h1>{{ thread }}</h1>
  <ayes-meter thread="{{ thread }}" ticket="{{ ticket }}"></ayes-meter>
  <form method="post">
    <p><label>Name <input name="name" maxlength="60" required></label>
    <p><label>Comment <input name="body" placeholder="+1, see RFC 9110" required></label>
    <p><button>Post</button>
  </form>
  <form method="post" action="/{{ thread | urlencode }}/close"><button>Close the vote</button></form>
</main>
"""


@app.get("/<thread>")
def show(thread):
    ticket = ayes.meter_ticket(thread)  # It lasts a year, so a real site would cache the page.
    return render_template_string(PAGE, thread=thread, ticket=ticket, public_url=PUBLIC_URL)


@app.post("/<thread>")
def comment(thread):
    terms = {"type": "thread.updated", "thread_id": thread, "version": 1, "rule": "majority"}
    posted = {"thread_id": thread, "comment_id": uuid.uuid4().hex, "created_at": datetime.now(UTC)}
    # A real site takes the author from its own login, and lets only a chair close the vote.
    ayes.publish([terms, posted | {"author_id": request.form["name"], "body": request.form["body"]}])
    return redirect(request.url)


@app.post("/<thread>/close")
def close(thread):
    if ayes.vote(thread) is None:
        return {"error": "Nobody has commented yet."}, 409
    ayes.publish({"type": "thread.closed", "thread_id": thread})
    decision = ayes.decision(thread)
    return {"result": decision.result, "voices": {voice.author_id: voice.stance for voice in decision.voices}}
