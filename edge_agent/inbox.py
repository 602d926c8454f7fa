"""Messages that wait for the control loop. A flood only pushes out its own oldest messages."""

from collections import defaultdict, deque

from heatpilot.edge_agent.payloads import MAX_PAYLOAD_BYTES, Message

_MESSAGES_PER_TOPIC = 32


class Inbox:
    def __init__(self) -> None:
        self._waiting: defaultdict[str, deque[Message]] = defaultdict(deque)
        self._bytes: defaultdict[str, int] = defaultdict(int)

    def __contains__(self, topic: str | None) -> bool:
        return topic in self._waiting

    def put(self, message: Message) -> None:
        topic, queue = message.topic, self._waiting[message.topic]
        while queue and (
            len(queue) >= _MESSAGES_PER_TOPIC or self._bytes[topic] > MAX_PAYLOAD_BYTES
        ):
            self._bytes[topic] -= len(queue.popleft().payload)
        queue.append(message)
        self._bytes[topic] += len(message.payload)

    def take(self, topic: str) -> deque[Message]:
        self._bytes.pop(topic, None)
        return self._waiting.pop(topic, deque())

    def take_all(self) -> list[Message]:
        return [message for topic in list(self._waiting) for message in self.take(topic)]
