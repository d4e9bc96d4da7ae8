"""Publishing a file's events, so that no deadline decides a vote before they are all in Kafka."""

from datetime import timedelta

from ayes.client.encoding import encode
from ayes.client.sender import Sender
from ayes.ingest.check import check, notices_of
from ayes.ingest.terms import DefaultTerms, Holds
from ayes.kafka.connection import Connection
from ayes.kafka.records import Outgoing
from ayes_schemas import BadEvent, decode_event
from ayes_schemas.decoding import destination

HOLD_MARGIN = timedelta(minutes=1)


class Importer:
    def __init__(
        self, connection: Connection, timeout: float, defaults: DefaultTerms, *, is_finite: bool
    ) -> None:
        self._connection, self._timeout, self._defaults = connection, timeout, defaults
        # A pipe may stay open for good, and must not hold a vote that is still running.
        self._holds = Holds(HOLD_MARGIN if is_finite else timedelta(0))
        self._sender = self._start_sender()

    @property
    def held(self) -> int:
        """How many votes' deadlines it has put on hold."""
        return len(self._holds.since)

    def send(self, raw: bytes) -> None:
        """Sends an event. Raises BadEvent, and then sends only the notice that its vote needs."""
        try:
            check(event := decode_event(raw))
        except BadEvent:
            for notice in notices_of(raw):
                self._sender.add(notice)
            raise
        added = self._defaults.before(event)
        for update in (*self._holds.before([*added, event]), *added):
            self._sender.add(encode(update))
        self._sender.send(Outgoing(*destination(event), raw))

    def finish(self) -> int:
        """Lifts the holds once Kafka has all of the input. Returns how many events that had."""
        self._sender.finish()
        if self.held:
            lifting = self._start_sender()
            for update in self._holds.lifts():
                lifting.add(encode(update))
            lifting.finish()
        return self._sender.delivered

    def _start_sender(self) -> Sender:
        sender = Sender(self._connection, self._timeout)
        sender.start()
        return sender
