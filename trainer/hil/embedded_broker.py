"""Serves MQTT on a loopback port until it is killed or its parent ends."""

import asyncio
import os
import sys

from amqtt.broker import Broker

from heatpilot.trainer.hil.processes import LOOPBACK


async def serve(port: int) -> None:
    parent = os.getppid()
    config = {
        "listeners": {"default": {"type": "tcp", "bind": f"{LOOPBACK}:{port}"}},
        "plugins": {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}},
    }
    await Broker(config).start()
    while os.getppid() == parent:
        await asyncio.sleep(1)


if __name__ == "__main__":
    asyncio.run(serve(int(sys.argv[1])))
