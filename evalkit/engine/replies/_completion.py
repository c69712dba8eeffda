"""What a provider's response or a framework's result says about one answer."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ..utils.prices import Usage
from ._tool_calls import searches_in
from ._turn import Data, Turn, messages_of


@dataclass(slots=True)
class Completion:
    """`last` is the model's last turn. `tools` and `sources` are None where the result does not say."""

    last: Turn
    output: Any = None  # text or a record. None: the assistant's last words in `messages`.
    tools: list[Any] | None = None
    sources: list[Any] | None = None
    messages: list[Data] = field(default_factory=list)
    reasoning: str = ""
    metadata: Data = field(default_factory=dict)
    usage: list[Usage] = field(default_factory=list)  # one for each call, or none if any call's is unknown
    model: str = ""
    is_empty: bool = False
    provider_turn: Any = None  # the model's turn as it came, where sending back only its text would lose something

    def why_no_answer(self) -> str:
        return self.last.why_unfinished() or ("The model returned no text." if self.is_empty else "")


def is_empty(output: object) -> bool:
    return output is None or (isinstance(output, str) and not output.strip())


def of_response(turn: Turn, provider_turn: Any = None) -> Completion:
    """Describe one call of a model. With no tool call in it, `tools` is unknown: the app may have run some before."""
    return Completion(
        turn,
        output=turn.text,
        tools=turn.calls or None,
        sources=turn.passages or None,
        reasoning=turn.reasoning,
        usage=_usage_of([turn]),
        model=turn.usage.model if turn.usage else "",
        is_empty=not turn.text.strip() and not turn.calls,
        provider_turn=provider_turn,
    )


def of_conversation(turns: Sequence[Turn]) -> Completion:
    """Describe a chat or an agent's run, whose messages show every tool call."""
    answers = [turn for turn in turns if turn.role == "assistant" and not turn.holds_only_results]
    last = answers[-1] if answers else Turn("assistant")
    usage = _usage_of(answers)
    passages = [passage for turn in turns for passage in turn.passages]
    return Completion(
        last,
        sources=passages or None,
        messages=messages_of(turns),
        usage=usage if len(usage) == len(answers) else [],
        model=", ".join(dict.fromkeys(one.model for one in usage if one.model)),
        is_empty=bool(turns) and last is turns[-1] and not last.text.strip() and not last.calls,
    )


def _usage_of(turns: Sequence[Turn]) -> list[Usage]:
    """List each call's usage. Where the provider does not count its searches, they are counted from its calls."""
    return [
        replace(turn.usage, searches=turn.usage.searches or searches_in(turn.calls)) for turn in turns if turn.usage
    ]


def this_run(turns: Sequence[Turn], question: object) -> Sequence[Turn]:
    """Drop the earlier runs that a framework's memory holds, and the question itself.

    This run starts after the last user turn that holds the question. Where none does, it starts after the last user
    turn that the assistant answered.
    """
    asked = question[-1].get("content") if isinstance(question, list) and question else question
    users = [at for at, turn in enumerate(turns) if turn.role == "user" and not turn.holds_only_results]
    last_answer = max((at for at, turn in enumerate(turns) if turn.role == "assistant"), default=-1)
    starts = [at for at in users if isinstance(asked, str) and asked and asked in turns[at].text]
    starts = starts or [at for at in users if at < last_answer]
    return turns[starts[-1] + 1 :] if starts else turns
