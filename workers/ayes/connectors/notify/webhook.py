"""Posts events, signed by the Standard Webhooks specification."""

import asyncio
import base64
import hashlib
import hmac
import time
from http import HTTPStatus

import aiohttp
from yarl import URL

from ayes.client.outputs import DECISION_EVENT, GATE_EVENT, parse
from ayes.connectors.notify.receiver import (
    DeliveryFailed,
    DeliveryRefused,
    Notification,
    Throttle,
    answered,
    calling,
    retry_after,
)
from ayes.connectors.notify.targets import WebhookTarget
from ayes.kafka.records import Record
from ayes_schemas import Topic
from ayes_schemas.gates import GateEvent

AT_ONCE = 8
# Many threads' retries must not add up to a flood.
REST_AFTER_FAILURE_SECONDS = 1


class Webhook:
    """The Receiver that posts each event to a URL."""

    merge_seconds: float | None = None

    def __init__(self, target: WebhookTarget, session: aiohttp.ClientSession) -> None:
        self._target, self._session = target, session
        self._url = URL(str(target.url), encoded=True)
        self._slots, self._throttle = asyncio.Semaphore(AT_ONCE), Throttle()
        self._is_gone = False
        self.topics = {Topic.GATES if kind == "gate.decided" else Topic.DECISIONS for kind in target.events}

    def notification(self, topic: Topic, record: Record) -> Notification | None:
        event = parse(GATE_EVENT, record) if topic is Topic.GATES else parse(DECISION_EVENT, record)
        if not (event and record.value and event.type in self._target.events):
            return None
        # An event's id may hold anything, and a thread and a gate of the same name have the same one.
        digest = hashlib.sha256(f"{event.type} {event.id}".encode()).hexdigest()
        subject = event.gate_id if isinstance(event, GateEvent) else event.thread_id
        return Notification(f"msg_{digest[:32]}", event.type, subject, record.value)

    async def deliver(self, notification: Notification) -> None:
        async with self._slots:
            await self._throttle.wait()
            if self._is_gone:
                raise DeliveryRefused("not sent, since an earlier event was answered 410")
            try:
                await self._post(notification)
            except DeliveryRefused:
                raise
            except DeliveryFailed:
                await asyncio.sleep(REST_AFTER_FAILURE_SECONDS)
                raise

    async def _post(self, notification: Notification) -> None:
        request = calling(
            self._session, "POST", self._url, data=notification.value, headers=self._headers(notification)
        )
        async with request as response:  # Its body is never read.
            if response.status // 100 == 2:
                return
        if response.status == HTTPStatus.GONE:
            self._is_gone = True
            raise DeliveryRefused(answered(response.status))
        self._throttle.pause(retry_after(response.headers) or 0)
        raise DeliveryFailed(answered(response.status))

    def _headers(self, notification: Notification) -> dict[str, str]:
        now = str(int(time.time()))
        signed = f"{notification.id}.{now}.".encode() + notification.value
        digests = (base64.b64encode(hmac.digest(key, signed, "sha256")).decode() for key in self._target.keys)
        return {
            "Content-Type": "application/json",
            "webhook-id": notification.id,
            "webhook-timestamp": now,
            "webhook-signature": " ".join(f"v1,{digest}" for digest in digests),
        }
