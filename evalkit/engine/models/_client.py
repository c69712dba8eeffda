"""What every provider's client takes, returns and raises."""

import contextlib
import dataclasses
import email.utils
import re
import time
from collections.abc import Mapping
from typing import Any, Literal, Protocol

from ..data._reply import NoAnswer, Reply
from ..replies._turn import text_of

Messages = list[dict[str, Any]]
Schema = Mapping[str, Any]
OWN_TURN = "provider_turn"  # the key under which a message holds the model's turn as it came, to be sent in its place
ErrorKind = Literal[
    "rate_limited",  # retry with less concurrency
    "transient",  # retry
    "unreachable",  # retry
    "schema_unsupported",  # retry with no structured output
    "forbidden",  # the key, or just this item (moderation)
    "request_failed",  # this call alone failed
    "fatal",  # every call would fail
]

_ABOUT_SCHEMA = re.compile(
    r"(?i)response.?(format|mime)|application/json|schema|json mode|json_validate|structured.output"
)
_DAILY = re.compile(r"per.?day|daily", re.IGNORECASE)
_PER_MINUTE = re.compile(r"per.?min", re.IGNORECASE)
# An ordinary 429 also mentions "billing", so only these mean that waiting will not help.
_HOPELESS = re.compile(
    r"insufficient_quota|billing_not_active|credit_balance_exhausted|spend_limit_(exceeded|reached)|credits are depleted"
    r"|spending cap|PerDay|API_KEY_INVALID|API key (not valid|expired)"
    r"|model_not_found|unsupported_parameter|unsupported_value|unknown_parameter"
)


@dataclasses.dataclass(repr=False)
class Endpoint:
    provider: str
    url: str | None = None  # None: the SDK's own
    api_key: str | None = None
    headers: dict[str, str] = dataclasses.field(default_factory=dict)
    api: str = "chat"
    project: str | None = None
    location: str | None = None
    credentials: Any = None
    organization: str | None = None
    trusted: bool = True  # the provider itself, or the address that the environment names: its credentials may go there


class CallError(NoAnswer):
    """One attempt failed. `reply` holds the text and the tokens if the call was still billed."""

    def __init__(self, message: str, kind: ErrorKind = "request_failed", *, reply: Reply | None = None) -> None:
        super().__init__(message, reply)
        self.kind = kind
        self.status = 0
        self.wait_s: float | None = None


class Client(Protocol):
    async def call(self, messages: Messages, schema: Schema | None) -> Any:
        """Make one attempt, and return the response's body for the model to read."""

    async def close(self) -> None: ...


def with_text_parts(message: dict[str, Any]) -> dict[str, Any]:
    """Write a turn of Gemini's or of the Responses API as the clients take it: as a message of OpenAI's chat."""
    message = {key: message[key] for key in message if key not in ("type", "id", "status")}
    if message["role"] == "model":
        message["role"] = "assistant"
    if isinstance(given := message.get("content"), list):
        message["content"] = parts = list(map(as_text_part, given))
        if message["role"] != "user" and parts != given:  # every API takes these turns as plain text
            message["content"] = text_of(parts)
    return message


def as_text_part(part: Any) -> Any:
    """Write words as OpenAI's part. Any other part stays as it is."""
    if not isinstance(part, dict):
        return {"type": "text", "text": str(part)}
    return part if part.get("type") == "text" or part.get("text") is None else {"type": "text", "text": part["text"]}


def object_schema(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Build the JSON Schema of an object with exactly these fields, as strict structured output needs it."""
    return {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}


def http_error(status: int, error: object, headers: Mapping[str, str], *, schema: bool = False) -> CallError:
    """Classify a refusal. `error` is the body's error object, or whatever else the server sent."""
    text = describe(error)
    daily = status == 429 and _DAILY.search(text) and not _PER_MINUTE.search(text)
    kind: ErrorKind = "request_failed"
    if schema and status in (400, 422, 500, 501) and _ABOUT_SCHEMA.search(text):
        kind = "schema_unsupported"
    elif status == 402 and "in_flight_budget_exhausted" in str(error):  # OpenRouter's, until other calls settle
        kind = "rate_limited"
    elif status in (401, 402, 404, 407) or daily or _HOPELESS.search(str(error)):
        kind = "fatal"
    elif status == 403:
        kind = "forbidden"
    elif status in (429, 498):  # 498 is Groq's for a full flex tier
        kind = "rate_limited"
    elif status in (408, 409) or status >= 500:
        kind = "transient"
    failure = CallError(f"HTTP {status}: {text}", kind)
    in_body = re.search(r"'retryDelay': '(\d+(\.\d+)?)s'", str(error))
    failure.status, failure.wait_s = status, float(in_body[1]) if in_body else _retry_after(headers)
    return failure


def describe(error: object) -> str:
    """Put an error object in one line, with its code and the cause that a gateway passes on from its provider."""
    if isinstance(error, dict) and error.get("message"):
        metadata = error.get("metadata")
        cause = metadata.get("raw") if isinstance(metadata, dict) else None
        codes = [code for code in (error.get("code"), error.get("type")) if code and isinstance(code, str)]
        error = f"{error['message']} {cause or ''} {f'({codes[0]})' if codes else ''}"
    return " ".join(str(error or "no reason given").split())


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        with contextlib.suppress(KeyError, ValueError):
            return max(0.0, float(headers[name]) / per_second)
    with contextlib.suppress(KeyError, ValueError):
        return max(0.0, email.utils.parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None


def connection_error(error: BaseException | None) -> CallError:
    """Classify a failure to get any response, from aiohttp or httpx."""
    name = type(error).__name__
    if "Proxy" in name and str(error).startswith("407"):
        return http_error(407, "The proxy wants a login. Put it in the proxy's URL.", {})
    kind: ErrorKind = "unreachable" if re.search("Connect(or|Error|Timeout)|Proxy", name) else "transient"
    return CallError(f"Connection failed: {name}: {error}", kind)


def needs_httpx() -> bool:
    """Tell whether the environment names a proxy that aiohttp, the faster transport, would ignore or cannot speak to."""
    from urllib.request import getproxies

    proxies = getproxies()
    return "all" in proxies or any(url.startswith("socks") for url in proxies.values())


def unreadable(body: object) -> CallError:
    return CallError(f"The server's reply is not a model's answer: {' '.join(str(body).split())}", "transient")
