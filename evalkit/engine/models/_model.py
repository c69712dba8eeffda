"""`Model`: which model to ask, with what prompt and settings."""

import dataclasses
import json
import re
from collections.abc import Mapping
from typing import Any

from ...errors import EvalkitError
from .. import replies
from ..data._answer import as_one_call, checked, reply_of_completion
from ..data._as_check import Item
from ..data._images import may_have_images, with_images
from ..data._reply import NoAnswer, Reply
from ..text._templates import render, variables_of
from ..utils import secrets
from ..utils.prices import Price, Usage, as_price, listed_cost, listed_price, search_fee
from ..utils.validate import closest_name
from ._client import CallError, Client, Endpoint, Messages, as_text_part, http_error, unreadable
from ._hosts import GOOGLE, PREFIXES

_OWN_OPTIONS = ("prompt", "system", "base_url", "api_key", "headers", "price", "project", "location", "credentials")
_TOKEN_LIMITS = ("max_completion_tokens", "max_output_tokens", "max_tokens")
_HOSTED_SEARCH = re.compile(r"(?i)(web|google)_?search")
_FLEX_TIER = re.compile(r'(?i)(service_?tier|request-type)": "flex"')  # Vertex AI takes it as a header
_NOT_SETTINGS = {
    "timeout": "Pass timeout= to run_eval.",
    "max_retries": "Pass retries= to run_eval.",
    "n": "Pass repeats= to run_eval.",
    "candidate_count": "Pass repeats= to run_eval.",
    "stream": "An evaluation reads finished replies.",
    "http_options": "Pass base_url= and headers=.",
    "extra_headers": "Pass headers=.",
    "default_headers": "Pass headers=.",
}


class Model:
    """A source or a judge, named `PROVIDER:NAME`.

    The providers are openai, gemini, vertex, anthropic, azure, ollama, openrouter and groq. Any other compatible
    server is `openai:NAME` with `base_url`, and with `api_key` if it needs one.

    `prompt` and `system` are Jinja templates over the item. `price` is dollars per million tokens, as
    `{"input": 2, "cached_input": 0.5, "output": 8}`. `api` is "responses" for OpenAI's Responses API, or a version
    of Google's such as "v1beta". Other keywords are sent to the provider as they are.
    """

    def __init__(
        self,
        model: str,
        *,
        prompt: str | None = None,
        system: str | None = None,
        base_url: str | None = None,
        api_key: str | None = None,
        headers: Mapping[str, str] | None = None,
        price: Mapping[str, float] | None = None,
        api: str = "chat",
        project: str | None = None,
        location: str | None = None,
        credentials: object = None,
        **settings: Any,
    ) -> None:
        self.provider, _, self.name = str(model).partition(":")
        if self.provider not in PREFIXES or not self.name:
            raise EvalkitError(
                f"Name a model as 'PROVIDER:NAME', not {model!r}. The providers are {', '.join(PREFIXES)}. "
                "For any other OpenAI-compatible server, use Model('openai:NAME', base_url=..., api_key=...)."
            )
        for name in settings.keys() & _NOT_SETTINGS.keys():
            raise EvalkitError(f"{name} is not a setting of a Model. {_NOT_SETTINGS[name]}")
        for name in settings:  # a lenient server would ignore a misspelt prompt=, and answer something else
            if meant := closest_name(name.removesuffix("_prompt"), _OWN_OPTIONS, 0.8):
                raise EvalkitError(f"A Model has no option {name}. Did you mean {meant}?")
        settings = _sendable(self.provider, settings)
        if not re.fullmatch(r"chat|v\d\w*" if self.provider in GOOGLE else "chat|responses", str(api)):
            raise EvalkitError(f"api must be 'chat' or 'responses', or for Google a version ('v1beta'), not {api!r}.")
        if not all(isinstance(template, str | None) for template in (prompt, system)):
            raise EvalkitError("prompt and system must be text. For a file, pass Path(...).read_text().")
        if prompt is not None and not variables_of(prompt):
            raise EvalkitError(
                "The prompt has no variable, so every item would be asked the same. "
                "Add {{ question }}, or pass the text as system=."
            )
        self.label, self.prompt, self.system, self.settings = model, prompt, system, settings
        self.variables = sorted((variables_of(prompt or "") | variables_of(system or "")) - {"question"})
        self.token_limit: int | None = next(filter(None, map(settings.get, _TOKEN_LIMITS)), None)
        self.price = as_price(price) if price is not None else None
        self._given = Endpoint(
            self.provider, base_url, api_key, dict(headers or {}), api, project, location, credentials
        )
        self.may_search = bool(_HOSTED_SEARCH.search(self.settings_text()))
        self.is_flex = bool(_FLEX_TIER.search(_as_text(settings | self._given.headers)))
        secrets.remember_named([{"api_key": api_key}, self._given.headers, json.loads(_as_text(settings))])

    def __repr__(self) -> str:
        return f"Model({self.label!r})"

    def replace(self, **changes: Any) -> "Model":
        """Make the same model with another prompt, system text or setting."""
        at = self._given
        same = {"prompt": self.prompt, "system": self.system, "price": self.price and dataclasses.asdict(self.price)}
        same |= {
            name: getattr(at, name) for name in ("api_key", "headers", "api", "project", "location", "credentials")
        }
        return Model(self.label, **{**same, "base_url": at.url, **self.settings, **changes})

    def messages(self, item: Item) -> Messages:
        messages = messages_for(item, self.prompt, self.system)
        return with_images(messages, item) if may_have_images(item) else messages

    def settings_text(self) -> str:
        return _as_text(self.settings) if self.settings else ""

    def endpoint(self) -> Endpoint:
        from ._endpoint import resolve

        return resolve(self._given, self.label)

    def require_ready(self, max_cost: float | None) -> None:
        """Refuse a model that has no key, or no price to keep the budget by."""
        self.require_key()
        if max_cost and not self.price_for(1, self.endpoint()):
            raise EvalkitError(f"max_cost needs a price for {self.label}. Pass price={{'input': …, 'output': …}}.")

    def require_key(self) -> None:
        from ._endpoint import require_access

        require_access(self.endpoint(), self.label)

    def connect(self, endpoint: Endpoint) -> Client:
        if self.provider in GOOGLE:
            from ._gemini import GeminiClient

            return GeminiClient(self.name, self.settings, endpoint)
        from ._openai import OpenAIClient

        return OpenAIClient(self.name, self.settings, endpoint)

    def read(self, body: Any, endpoint: Endpoint) -> Reply:
        """Turn a response's body into a priced reply. One that is no finished answer raises, and carries the reply."""
        completion = read_body(body)
        reply = reply_of_completion(completion)
        reply.cost = self.cost_of(completion.usage[0], endpoint)
        if why := completion.why_no_answer():
            raise CallError(why, "transient" if completion.last.failed else "request_failed", reply=reply)
        if reply.tools or completion.provider_turn:
            call_ids = [call.get("id") for call in reply.tools or ()]
            reply._provider_turn = {"turn": completion.provider_turn, "call_ids": call_ids}
        return reply

    def answer_in(self, reply: Reply) -> Reply:
        """Move the reasoning out of a reply's text and read its tool calls, or refuse what cannot be graded."""
        try:
            reply = checked(reply)
        except NoAnswer as error:
            raise CallError(str(error), reply=error.reply) from None
        # This was the app's only call, and no customer saw its reasoning.
        reply.tools, reply.reasoning_shown = reply.tool_calls if reply.tools else [], False
        return as_one_call(reply)

    def price_for(self, input_tokens: int, endpoint: Endpoint) -> Price | None:
        return self.price or listed_price(self.label, input_tokens, endpoint.url, self.settings.get("service_tier"))

    def cost_of(self, usage: Usage, endpoint: Endpoint) -> float | None:
        """Price a call by the user's `price`, else by the host's own figure, else by the public list."""
        if self.price and usage.input is not None and usage.output is not None:
            for_tokens = self.price.cost(usage.input, usage.output, usage.cached or 0)
            return for_tokens + (usage.searches and usage.searches * search_fee(self.label))
        # An Azure deployment's name is the user's own, as a gateway's may be. The reply tells which model is behind it.
        names = [f"azure:{usage.model}"] if self.provider == "azure" else []
        for name in (*names, self.label, usage.model):
            if (cost := listed_cost(usage, name, endpoint.url)) is not None:
                return cost
        return None


def read_body(body: Any) -> "replies.Completion":
    """Read what a server sent with a status of 200."""
    try:
        if completion := replies.read_response(body):
            return completion
        raise http_error(int(body["error"]["code"]), body["error"], {})  # OpenRouter sends late failures with a 200
    except CallError:
        raise
    except (AttributeError, EvalkitError, LookupError, TypeError, ValueError):
        raise unreadable(body) from None


def messages_for(item: Item, prompt: str | None, system: str | None) -> Messages:
    """Build what is sent for an item. In a chat, the prompt wraps the user's last message and the other turns stay."""
    question = item["question"]
    messages: Messages = (
        [{"role": "user", "content": question}] if isinstance(question, str) else _in_openai_form(question)
    )
    if prompt or system:
        last = max((at for at, message in enumerate(messages) if message["role"] == "user"), default=-1)
        words, other_parts = _split_content(messages[last]["content"])
        fields = {**item, "question": words}
        if prompt:
            text = render(prompt, fields)
            content = [*other_parts, {"type": "text", "text": text}] if other_parts else text
            messages[last] = {**messages[last], "content": content}
        if system:
            messages.insert(0, {"role": "system", "content": render(system, fields)})
    return messages


def _split_content(content: Any) -> tuple[Any, list[Any]]:
    """Return a message's words, and its other parts, such as images."""
    if not isinstance(content, list):
        return content, []
    parts = list(map(as_text_part, content))
    words = "\n".join(part["text"] for part in parts if part.get("type") == "text")
    return words, [part for part in parts if part.get("type") != "text"]


def _in_openai_form(chat: Messages) -> Messages:
    """Convert a history with Anthropic's tool blocks. Any other stays as it is, with its images."""
    blocks = (block for message in chat if isinstance(message.get("content"), list) for block in message["content"])
    has_tool_blocks = any(isinstance(block, dict) and block.get("type") == "tool_use" for block in blocks)
    return replies.sendable(replies.as_messages(chat)) if has_tool_blocks else list(chat)


def _sendable(provider: str, settings: dict[str, Any]) -> dict[str, Any]:
    """Refuse now what would fail every call, perhaps after a source has been paid for."""
    if provider in GOOGLE:
        if settings:
            from ._gemini import config_from

            config_from(settings)
        return settings
    try:
        return dict(json.loads(json.dumps(settings, default=lambda number: number.tolist())))
    except (AttributeError, TypeError, ValueError):
        raise EvalkitError("Settings must be plain JSON values. Write a response_format as a dict.") from None


def _as_text(settings: dict[str, Any]) -> str:
    return json.dumps(settings, sort_keys=True, ensure_ascii=False, default=_describe)


def _describe(setting: Any) -> object:
    """Return a stable form for the SDKs' own objects, such as a pydantic schema or a ThinkingConfig."""
    if isinstance(setting, type) and hasattr(setting, "model_json_schema"):
        return setting.model_json_schema()
    return setting.model_dump(exclude_none=True) if hasattr(setting, "model_dump") else repr(setting)
