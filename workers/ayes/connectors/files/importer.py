"""Publishing a file's events, so that no vote is decided before they are all in Kafka."""

from ayes.client.check import check, notices_of
from ayes.client.encoding import encode
from ayes.connectors.defaults import DefaultTerms
from ayes.connectors.files.sender import Sender
from ayes.connectors.terms import Holds
from ayes.kafka.connection import Connection
from ayes.kafka.records import Outgoing
from ayes_schemas import BadEvent, decode_event
from ayes_schemas.decoding import destination
from ayes_schemas.refusals import CommentRefused, TermsRefused


class Importer:
    def __init__(self, connection: Connection, timeout: float, defaults: DefaultTerms) -> None:
        self._connection, self._timeout, self._defaults = connection, timeout, defaults
        self._holds = Holds()
        self._sender = self._start_sender()

    @property
    def held(self) -> int:
        """How many votes it has put on hold."""
        return len(self._holds.since)

    def send(self, raw: bytes, *, is_finite: bool) -> None:
        """Sends an event. Raises BadEvent, and then sends only the notice that its vote needs."""
        try:
            check(event := decode_event(raw))
        except BadEvent:
            for notice in notices_of(raw):
                self._sender.add(notice)
            raise
        added = self._defaults.before(event)
        for update in (*self._holds.before([*added, event], is_finite=is_finite), *added):
            self._sender.add(encode(update))
        send = self._sender.add if isinstance(event, CommentRefused | TermsRefused) else self._sender.send
        send(Outgoing(*destination(event), raw))

    def finish(self, *, lift: bool) -> int:
        """Waits until Kafka has the input, and may then lift the holds. Returns how many events it had."""
        self._sender.finish()
        if self.held and lift:
            lifting = self._start_sender()
            for update in self._holds.lifts():
                lifting.add(encode(update))
            lifting.finish()
        return self._sender.delivered

    def _start_sender(self) -> Sender:
        sender = Sender(self._connection, self._timeout)
        sender.start()
        return sender
