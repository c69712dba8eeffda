"""The events of a Google ADK run, which hold Gemini's contents."""

from collections.abc import Sequence

from ._completion import Completion, of_conversation, this_run
from ._gemini import fields_of, read_candidate
from ._turn import Data


def is_event(data: Data) -> bool:
    return "author" in data and ("invocationId" in data or "invocation_id" in data)


def read_events(given: Sequence[Data]) -> Completion:
    events = list(map(fields_of, given))
    events = [event for event in events if event["invocationId"] == events[-1]["invocationId"]]  # a session has more
    turns = []
    for event in events:
        if not event.get("partial") and (event.keys() & {"content", "errorCode", "finishReason"}):
            turns.append(turn := read_candidate(event, event))
            if event.get("errorCode") and not turn.why_unfinished():
                turn.error = event.get("errorMessage") or event["errorCode"]
    completion = of_conversation(this_run(turns, None))
    if events[-1].get("partial") or events[-1].get("interrupted"):
        completion.last.ending = "unfinished"
    return completion
