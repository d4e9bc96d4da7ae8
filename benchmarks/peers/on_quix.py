"""The thread job on Quix Streams: RocksDB state with a changelog, at least once, default checkpoints."""

from quixstreams import Application
from quixstreams.context import message_context
from quixstreams.models.serializers import Serializer

from ayes_schemas import Topic
from benchmarks.peers.common import BROKER, CORES, DATA_DIR, GROUP, PREFIX, SESSION_SECONDS


class Payload(Serializer):
    def __call__(self, output, ctx):
        return output[2]


app = Application(
    broker_address=BROKER,
    consumer_group=GROUP,
    state_dir=DATA_DIR,
    auto_offset_reset="earliest",
    consumer_extra_config={"session.timeout.ms": SESSION_SECONDS * 1000},
    producer_extra_config={"linger.ms": 50},
    loglevel="WARNING",
)
outputs = {
    topic: app.topic(topic.named(PREFIX), value_serializer=Payload())
    for topic in (Topic.SCORES, Topic.CITATIONS, Topic.DECISIONS)
}


def fold(raw, state):
    record = message_context()
    changes = CORES[record.partition].handle(raw, record.offset, state.get_bytes)
    for key, value in changes.rows.items():
        if value is None:
            state.delete(key)
        else:
            state.set_bytes(key, value)
    return [(outputs[topic], *output) for topic, records in changes.outputs.items() for output in records]


comments = app.dataframe(app.topic(Topic.COMMENTS.named(PREFIX), value_deserializer="bytes"))
comments.apply(fold, stateful=True, expand=True).to_topic(
    lambda output, *_: output[0], key=lambda output: output[1]
)
app.run()
