"""Read a stream to its end, so that it can be read like any other result."""

from collections.abc import AsyncIterable, Iterator
from typing import Any

from ...errors import EvalkitError
from ..utils.concurrency import call_sync_or_async
from ..utils.json_data import class_names

MAX_EVENTS = 1_000_000


class Events(list[Any]):
    """What a stream gave. In any other list, pieces of text are entries of a record and are not joined."""

    result: Any = None  # a framework's own object, which holds the outcome once its stream has been read

    def outcome(self) -> Any:
        """Return the framework's result, or the joined text, or else the events for an adapter to read."""
        if self.result is not None:
            return self.result
        if not all(isinstance(piece, str | None) for piece in self):
            return self
        if not (text := "".join(filter(None, self))).strip():
            raise EvalkitError("The stream gave no text.")
        return text

    def add(self, event: object) -> None:
        if len(self) == MAX_EVENTS:
            raise EvalkitError(f"The stream has not ended after {MAX_EVENTS:,} pieces.")
        self.append(event)


async def read_to_its_end(result: Any) -> Any:
    """Read a stream without holding up the other rows. Any other result stays as it is."""
    if type(result) in (str, bool, dict, list):
        return result
    if is_async_stream(result):
        return await drained_async(result)
    return await call_sync_or_async(drained, result) if is_stream(result) else result


def is_stream(value: object) -> bool:
    return isinstance(value, Iterator) or bool(
        class_names(value, "llama_index") & {"StreamingResponse", "StreamingAgentChatResponse"}
    )


def drained(stream: Any) -> Any:
    names = class_names(stream, "llama_index")
    if "StreamingResponse" in names:
        return stream.get_response()
    events = Events()
    if "StreamingAgentChatResponse" in names:
        events.result, stream = stream, stream.response_gen
    for event in stream:
        events.add(event)
    return events


def is_async_stream(value: Any) -> bool:
    return (
        isinstance(value, AsyncIterable)
        or "RunResultStreaming" in class_names(value, "agents")
        or "AsyncStreamingResponse" in class_names(value, "llama_index")
        or ("StreamingAgentChatResponse" in class_names(value, "llama_index") and value.achat_stream is not None)
    )


async def drained_async(stream: Any) -> Any:
    if "AsyncStreamingResponse" in class_names(stream, "llama_index"):
        return await stream.get_response()
    events = Events()
    if "RunResultStreaming" in class_names(stream, "agents"):
        events.result, stream = stream, stream.stream_events()
    elif "StreamingAgentChatResponse" in class_names(stream, "llama_index"):
        events.result, stream = stream, stream.async_response_gen()
    async for event in stream:
        events.add(event)
    return events
