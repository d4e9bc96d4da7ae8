"""A stand-in for GitHub's REST API, written from its documentation, and what people do on GitHub."""

import hashlib
import json
import time
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from itertools import count

import jwt
from aiohttp import web
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

TOKEN = "github_pat_hunter2"
BOT, APP_ID = "ayes-bot", "4242"
FIRST, SECOND = "a" * 40, "b" * 40  # commits


class GitHub:
    """A repository with a pull request 7. `faults` are the next answers, and `behind` sets its clock back."""

    def __init__(self, repository="acme/site", *, behind=timedelta()):
        self.repository, self.thread, self.behind = repository, f"{repository}#7", behind
        self.requests, self.faults, self.unchanged = [], [], 0
        self.next_page_at = None
        self.timeline, self.reactions, self.unlisted = [], [], set()
        self.statuses = defaultdict(list)
        self.teams, self.writers = {}, set()
        self.is_locked = self.is_deleted = False
        self.token_life, self.tokens, self._public_key = timedelta(hours=1), {}, None
        self._ids = count(100)
        self.pull = {
            "id": 1,
            "number": 7,
            "title": "Add it",
            "state": "open",
            "user": {"login": "pat", "type": "User"},
            "html_url": f"https://github.com/{repository}/pull/7",
            "created_at": self.time(),
            "updated_at": self.time(),
            "closed_at": None,
            "head": {"sha": FIRST},
            "draft": False,
        }

    @property
    def now(self):
        return datetime.now(UTC) - self.behind

    def time(self):
        return f"{self.now:%Y-%m-%dT%H:%M:%SZ}"

    def wait(self, **span):
        self.behind -= timedelta(**span)

    def install_app(self, path):
        """Makes an app, and saves its private key as GitHub hands it out."""
        key = rsa.generate_private_key(65537, 2048)
        self._public_key = key.public_key()
        form = serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL
        path.write_bytes(key.private_bytes(*form, serialization.NoEncryption()))

    # What people do. Each gives the webhook's delivery, if there is one.

    def say(self, login, body, association="NONE"):
        comment = self._post("commented", login, body=body, author_association=association)
        comment |= {"created_at": self.time(), "updated_at": self.time()}
        comment["issue_url"] = f"https://api.github.com/repos/{self.repository}/issues/7"
        comment["html_url"] = f"{self.pull['html_url']}#issuecomment-{comment['id']}"
        return self.delivery("issue_comment", "created", issue=self.issue, comment=comment)

    def review(self, login, state):
        review = self._post("reviewed", login, state=state, body=None, commit_id=self.pull["head"]["sha"])
        review |= {"submitted_at": self.time(), "author_association": "NONE"}
        review["pull_request_url"] = f"https://api.github.com/repos/{self.repository}/pulls/7"
        return self.delivery("pull_request_review", "submitted", pull_request=self.pull, review=review)

    def react(self, login, content):
        fields = {"id": next(self._ids), "user": {"login": login}, "created_at": self.time()}
        self.reactions.append(fields | {"content": content})

    def push(self, sha):
        self.pull |= {"head": {"sha": sha}, "updated_at": self.time()}
        self.timeline.append({"event": "committed", "sha": sha, "committer": {"date": self.time()}})
        return self.delivery("pull_request", "synchronize", pull_request=self.pull)

    def delivery(self, kind, action, **parts):
        return {"X-GitHub-Event": kind}, json.dumps({"action": action, **parts}).encode()

    def _post(self, event, login, **fields):
        self.pull["updated_at"] = self.time()
        user = login and {"login": login, "type": "Bot" if login.endswith("[bot]") else "User"}
        self.timeline.append({"event": event, "id": next(self._ids), "user": user, **fields})
        return self.timeline[-1]

    # What a test looks at.

    @property
    def issue(self):
        fields = {name: value for name, value in self.pull.items() if name != "head"}
        return fields | {"pull_request": {"merged_at": self.pull.get("merged_at")}}

    @property
    def own(self):
        mine = (
            entry for entry in self.timeline if (entry.get("user") or {}).get("login", "").startswith("ayes")
        )
        return [entry["body"] for entry in mine]

    @property
    def answers(self):
        return [body.partition(". ")[2] for body in self.own if body.startswith("Ayes answers")]

    @property
    def status(self):
        """The state of the head commit, or None."""
        return next((each["state"] for each in self.statuses[self.pull["head"]["sha"]]), None)

    @property
    def writes(self):
        return [method for method, path in self.requests if method != "GET" and "comments" in path]

    async def handle(self, request):
        self.requests.append((request.method, request.path))
        response = self.faults.pop(0) if self.faults else await self._answer(request)
        response.headers["Date"] = format_datetime(self.now, usegmt=True)
        if request.method == "GET" and response.status == 200:
            response.headers["ETag"] = tag = f'"{hashlib.sha256(response.body).hexdigest()}"'
            if request.headers.get("If-None-Match") == tag:
                self.unchanged += 1
                return web.Response(status=304, headers={"Date": response.headers["Date"]})
        return response

    async def _answer(self, request):
        token, steps = request.headers["Authorization"].removeprefix("Bearer "), request.path.split("/")[1:]
        if steps[0] == "app" or steps[-1] == "installation":
            return self._as_app(token, steps)
        if token != TOKEN and self.tokens.get(token, 0) < time.time():
            return _error(401, "Bad credentials")
        login = BOT if token == TOKEN else "ayes-app[bot]"
        if steps == ["user"]:
            is_user = token == TOKEN
            return web.json_response({"id": 1, "login": BOT}) if is_user else _error(403, "Not accessible")
        if steps[0] == "orgs" and (team := self.teams.get(f"@{steps[1]}/{steps[3]}")) is not None:
            return self._page(request, [{"login": member} for member in team])
        if "/".join(steps[1:3]).lower() != self.repository or (self.is_deleted and "issues" in steps):
            return _error(410 if self.is_deleted else 404, "Not Found")
        sent = await request.json() if request.can_read_body else {}
        return self._in_repository(request, steps[3:], login, sent)

    def _in_repository(self, request, steps, login, sent):
        match request.method, steps:
            case "GET", ["issues"]:
                is_recent = self.pull["updated_at"] >= request.query["since"]
                return self._page(request, [self.issue] * is_recent)
            case "GET", ["issues" | "pulls" as kind, "7"]:
                return web.json_response(self.issue if kind == "issues" else self.pull)
            case "GET", ["issues", "7", "timeline"]:
                return self._page(request, [e for e in self.timeline if e.get("id") not in self.unlisted])
            case "GET", ["issues", "7", "reactions"]:
                return self._page(request, self.reactions)
            case "GET", ["collaborators"]:
                return self._page(
                    request, [{"login": w, "permissions": {"push": True}} for w in self.writers]
                )
            case "GET", ["commits", sha, "statuses"]:
                return self._page(request, self.statuses[sha])
            case "POST", ["statuses", sha]:
                if len(sent["description"]) > 140 or max(sent["description"]) > "\uffff":
                    return _error(422, "Validation Failed")
                self.statuses[sha].insert(0, sent)
                return web.json_response(sent, status=201)
            case "POST", ["issues", "7", "comments"]:
                if self.is_locked:
                    return _error(403, "Unable to create comment because issue is locked.")
                self.say(login, sent["body"])
                return web.json_response(self.timeline[-1], status=201)
            case _, ["issues", "comments", number]:
                for comment in (entry for entry in self.timeline if entry.get("id") == int(number)):
                    comment |= sent  # A token that may write can edit anyone's comment.
                    return web.json_response(comment)
        return _error(404, "Not Found")

    def _as_app(self, token, steps):
        claims = jwt.decode(token, self._public_key, ["RS256"], issuer=APP_ID, options={"require": ["iat"]})
        if claims["exp"] > time.time() + 600:
            return _error(401, "'Expiration time' claim ('exp') is too far in the future")
        if steps[-1] != "access_tokens":
            return web.json_response({"id": 9, "slug": "ayes-app"})
        expires_at = datetime.now(UTC) + self.token_life
        self.tokens[name := f"ghs_{len(self.tokens)}"] = expires_at.timestamp()
        return web.json_response({"token": name, "expires_at": expires_at.isoformat()}, status=201)

    def _page(self, request, items):
        page, size = int(request.query.get("page", 1)), min(int(request.query.get("per_page", 30)), 100)
        rest = items[size * (page - 1) :]
        following = f"{self.next_page_at or self.url}{request.rel_url.update_query(page=page + 1)}"
        headers = {"Link": f'<{following}>; rel="next"'} if rest[size:] else {}
        return web.json_response(rest[:size], headers=headers)


def _error(status, message):
    return web.json_response({"message": message}, status=status)
