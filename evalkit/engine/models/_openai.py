"""One attempt at an OpenAI-compatible server."""

import json
import os
from typing import Any

import httpx2
import openai

from ._client import (
    OWN_TURN,
    CallError,
    Endpoint,
    Messages,
    Schema,
    connection_error,
    http_error,
    needs_httpx,
    unreadable,
)

# Given outright, since the SDK would copy each default for every call.
_OPTIONS: openai.RequestOptions = {
    "headers": {"X-Stainless-Retry-Count": openai.omit},
    "params": {},
    "max_retries": 0,
    "timeout": None,
    "security": {"bearer_auth": True},
}
# The SDK's notes on this machine. Handling them takes a fifth of each call's CPU.
_PLATFORM = ("Lang", "Package-Version", "OS", "Arch", "Runtime", "Runtime-Version", "Async")


class OpenAIClient:
    def __init__(self, name: str, settings: dict[str, Any], endpoint: Endpoint) -> None:
        self._responses = endpoint.api == "responses"
        # The Responses API keeps every request unless told not to.
        self._body = {"model": name, **({"store": False} if self._responses else {}), **settings}
        self._body |= self._body.pop("extra_body", {})
        transport = openai.DefaultAsyncHttpxClient if needs_httpx() else openai.DefaultAioHttpClient
        try:
            http = transport(limits=httpx2.Limits(max_connections=100_000))
            http.headers.clear()  # the SDK sets its own
            self._sdk = openai.AsyncOpenAI(
                api_key=endpoint.api_key or "none",
                base_url=endpoint.url,
                default_headers=_headers(endpoint),
                max_retries=0,  # retries, timeouts and concurrency belong to the run
                timeout=None,
                http_client=http,
            )
        except ValueError as error:
            raise CallError(f"Cannot use these settings: {error}", "fatal") from None
        base = httpx2.URL(endpoint.url or self._sdk.base_url)
        url = base.copy_with(path=base.path.rstrip("/") + ("/responses" if self._responses else "/chat/completions"))
        query = self._body.pop("extra_query", None)
        self._url = str(url.copy_merge_params(query) if query else url)

    async def call(self, messages: Messages, schema: Schema | None) -> Any:
        body: dict[str, Any] = self._body.copy()
        body |= {"input": _as_input(messages)} if self._responses else {"messages": _as_chat(messages)}
        if schema:
            form = {"name": "reply", "strict": True, "schema": schema}
            if self._responses:
                body["text"] = {**body.get("text", {}), "format": {"type": "json_schema", **form}}
            else:
                body["response_format"] = {"type": "json_schema", "json_schema": form}
        try:
            # The untyped call keeps the SDK's errors, and skips building models that we would only take apart.
            content = await self._sdk.post(
                self._url, content=json.dumps(body).encode(), cast_to=bytes, options=_OPTIONS
            )
        except openai.APIStatusError as error:
            raise http_error(error.status_code, error.body, error.response.headers, schema=bool(schema)) from None
        except openai.APIConnectionError as error:
            raise connection_error(error.__cause__) from None
        try:
            return json.loads(content)
        except ValueError:
            raise unreadable(content.decode("utf-8", "replace")) from None

    async def close(self) -> None:
        await self._sdk.close()


def _headers(endpoint: Endpoint) -> dict[str, Any]:
    """Withhold what the SDK would take from the environment and send to any host."""
    account = {"OpenAI-Organization": endpoint.organization, "OpenAI-Project": endpoint.project}
    headers: dict[str, Any] = {name: value or openai.omit for name, value in account.items()}
    headers |= {"Accept-Encoding": "gzip", **{f"X-Stainless-{name}": openai.omit for name in _PLATFORM}}
    if endpoint.provider != "openai" or not endpoint.trusted:
        for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines():
            headers.setdefault(line.partition(":")[0].strip(), openai.omit)
    given = {name.lower() for name in endpoint.headers}
    headers = {name: value for name, value in headers.items() if name.lower() not in {"authorization", *given}}
    return {"Authorization": f"Bearer {endpoint.api_key or 'none'}", **headers, **endpoint.headers}


def _as_chat(messages: Messages) -> Messages:
    """Put back the model's own turns, and leave out the name on a tool's result, which some hosts refuse."""
    chat = []
    for message in messages:
        if message["role"] == "tool":
            chat.append({key: message[key] for key in message if key != "name"})
        else:
            chat.append(message.get(OWN_TURN, message))
    return chat


def _as_input(messages: Messages) -> Messages:
    """Write tool calls and their results as the Responses API takes them, as entries of their own."""
    entries: Messages = []
    for message in messages:
        if OWN_TURN in message:
            entries += message[OWN_TURN]
        elif message["role"] == "tool":
            call_id = message.get("tool_call_id")
            kind = next((one["type"] for one in reversed(entries) if one.get("call_id") == call_id), "function_call")
            entries.append({"type": f"{kind}_output", "call_id": call_id, "output": message["content"]})
        elif calls := message.get("tool_calls"):
            if message.get("content"):
                entries.append({"role": message["role"], "content": message["content"]})
            entries += [{"type": "function_call", "call_id": call.get("id"), **call["function"]} for call in calls]
        elif isinstance(message.get("content"), list) and message["role"] != "assistant":
            entries.append(message | {"content": list(map(_input_part, message["content"]))})
        else:
            entries.append(message)
    return entries


def _input_part(part: Any) -> Any:
    kind = part.get("type")
    if kind == "image_url":
        image = part["image_url"]
        return {"type": "input_image", "image_url": image["url"], "detail": image.get("detail", "auto")}
    return {"type": "input_text", "text": part["text"]} if kind == "text" else part
