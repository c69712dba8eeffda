"""ShareGPT's messages, in which many fine-tuning sets are kept."""

from ._turn import Data, Turn

_ROLES = {"human": "user", "user": "user", "gpt": "assistant", "assistant": "assistant", "system": "system"}


def is_message(data: Data) -> bool:
    return data.keys() == {"from", "value"} and str(data["from"]) in _ROLES


def read_message(message: Data) -> Turn:
    return Turn(_ROLES[message["from"]], str(message["value"]))
