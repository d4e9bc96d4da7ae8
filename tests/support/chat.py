"""A stand-in for an OpenAI-compatible endpoint."""

import json

from aiohttp import web
from jsonschema import Draft202012Validator

KEY = "sk-hunter2"


def completion(content, finish_reason="stop", refusal=None):
    message = {"role": "assistant", "content": content, "refusal": refusal}
    return web.json_response({"choices": [{"index": 0, "message": message, "finish_reason": finish_reason}]})


def failure(status, message="no", **headers):
    return web.json_response({"error": {"message": message}}, status=status, headers=headers)


def by_keyword(text):
    """Reads a comment as a crude model would. A proposal to keep something turns its side round."""
    asked = json.loads(text)
    sides = ["support", "oppose"][:: -1 if "Keep" in asked["proposal"] else 1]
    found = [side for side, word in zip(sides, ("good", "bad"), strict=True) if word in asked["comment"]]
    return {"stance": found[0] if found else "none", "confidence": 0.5 if "maybe" in text else 0.9}


class Chat:
    """`answer` gives an object or a whole response for the user's message. `fault` stands in for it."""

    def __init__(self, answer=by_keyword):
        self.answer, self.fault = answer, None
        self.requests, self.answered = [], []

    async def handle(self, request):
        if request.path != "/v1/chat/completions" or request.headers.get("Authorization") != f"Bearer {KEY}":
            return failure(401, f"Incorrect API key: {request.headers.get('Authorization')}")
        self.requests.append(body := await request.json())
        if self.fault:
            return self.fault()
        self.answered.append(text := body["messages"][-1]["content"])
        if isinstance(answer := self.answer(text), web.Response):
            return answer
        Draft202012Validator(body["response_format"]["json_schema"]["schema"]).validate(answer)
        return completion(json.dumps(answer))

    @property
    def comments(self):
        return [json.loads(text)["comment"] for text in self.answered]
