"""Faust starts a producer of its own. Here it starts the worker's in its place."""

from typing import Any

from faust.transport.drivers import aiokafka as driver

from ayes.kafka.producer import Producer


class ProducerService(driver.Producer):
    def __init__(self, sender: Producer, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._sender = sender

    async def on_start(self) -> None:
        await self._sender.start()
        self._producer = self._sender._producer
