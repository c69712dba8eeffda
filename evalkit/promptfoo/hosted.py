"""Turn a hosted provider's id and config into a `Model` that sends what promptfoo would send."""

import os
import re
from collections.abc import Mapping
from typing import Any

from ..errors import EvalkitError, some
from ..grading.replies import Reply
from ..models.calls import CallError, Messages
from ..models.model import Model
from ..running.session import ask
from . import javascript as js
from .parsing import parse_yaml
from .project import Project, require
from .providers import Accept, Response

_HOSTS = {
    "openai": "https://api.openai.com/v1",
    "anthropic": "https://api.anthropic.com",
    "ollama": "http://localhost:11434",
    "cerebras": "https://api.cerebras.ai/v1",
    "deepseek": "https://api.deepseek.com/v1",
    "fireworks": "https://api.fireworks.ai/inference/v1",
    "groq": "https://api.groq.com/openai/v1",
    "mistral": "https://api.mistral.ai/v1",
    "openrouter": "https://openrouter.ai/api/v1",
    "perplexity": "https://api.perplexity.ai",
    "togetherai": "https://api.together.xyz/v1",
    "xai": "https://api.x.ai/v1",
}
_ID = re.compile(r"(\w+)(?::(chat|responses|messages|completion)\b)?(?::(.*))?")
_OTHER_KINDS = re.compile(
    r"(embeddings?|image|video|audio|assistant|realtime|moderation|transcription|agents?|live)(:|$)|codex"
)
_REASONS = re.compile(r"(.*/)?(ft:)?(o\d|gpt-([5-9]))")
_RESPONSES_BY_DEFAULT = re.compile(r"gpt-(5\.[6-9]|[6-9])|(gpt-5|o\d)[\w.]*-(pro|codex)")
_NO_SAMPLING = re.compile(
    r"claude-[a-z]+-([5-9]|4-[7-9])|gemini-(2\.5-flash$|3\.5-flash-lite|3\.[6-9]-flash|[4-9]|flash-)"
)
_SAMPLING = ("temperature", "top_p", "top_k")
_OPENAI_SETTINGS = """temperature top_p top_k max_tokens max_completion_tokens max_output_tokens frequency_penalty
    presence_penalty seed stop response_format reasoning_effort reasoning verbosity instructions tools tool_choice
    parallel_tool_calls service_tier user metadata store prompt_cache_key""".split()
_GEMINI_SETTINGS = """temperature top_p top_k max_output_tokens stop_sequences seed presence_penalty frequency_penalty
    response_mime_type response_schema thinking_config system_instruction safety_settings""".split()
_RENAMED = {"num_predict": "max_tokens", "stop_sequences": "stop"}


class Hosted:
    def __init__(self, project: Project, given: str, config: dict[str, Any], env: Mapping[str, Any]) -> None:
        host, kind, name = found.groups() if (found := _ID.fullmatch(given)) else ("", "", "")
        name = name or config.pop("model", None) or ""
        other_kind = _OTHER_KINDS.match(name) or (kind == "completion" and host != "ollama")
        if host not in (*_HOSTS, "google", "vertex") or other_kind or (host == "vertex" and "gemini" not in name):
            raise EvalkitError(
                "this provider is not supported. Use openai:chat:NAME with apiBaseUrl, http, or a Python file"
            )
        if not name:
            raise EvalkitError(f"name a model, as in {given}:NAME")
        if re.search(r"\{[{%]", js.stringify(config)):
            raise EvalkitError("a template in a model's config is not supported, but for {{ env.NAME }} that is set")
        self.id = given if kind or host != "ollama" else f"ollama:completion:{name}"
        self._host, self._config, self._env = host, config, {**os.environ, **env}
        self._plain_text = host == "ollama" and kind != "chat"
        self._parses = host != "ollama" and _at(config, "response_format").get("type") == "json_schema"
        self._drop = lambda key: project.note(f"provider {given}", f"{key} is not sent to this model, as in promptfoo")
        common = {"headers": self._headers(), "price": self._price()}
        if host in _HOSTS:
            api = kind == "responses" or (host == "openai" and not kind and _RESPONSES_BY_DEFAULT.match(name))
            label, options = f"openai:{name}", self._connection() | self._openai(name, bool(api))
        else:
            label, options = f"{host.replace('google', 'gemini')}:{name}", self._google() | self._gemini(name)
        self.model = Model(label, **common, **options)

    def _take(self, key: str, *variables: str) -> Any:
        return self._config.pop(key, None) or next(filter(None, map(self._env.get, variables)), None)

    def _key(self, *variables: str, required: bool = True) -> str | None:
        """Always found here, or the Model would fall back on OpenAI's key and send it to another host."""
        variables = (own,) if (own := self._take("apiKeyEnvar")) else variables
        required = self._config.pop("apiKeyRequired", required)
        if not (key := self._take("apiKey", *variables)) and required:
            raise EvalkitError(f"it needs {' or '.join(variables)}. Set it in the environment or in a .env file")
        return key and str(key)

    def _headers(self) -> dict[str, str]:
        headers = require(self._take("headers"), dict, "headers") or {}
        if organization := self._take("organization", *["OPENAI_ORGANIZATION"] * (self._host == "openai")):
            headers = {"OpenAI-Organization": organization, **headers}
        return {name: js.as_string(value) for name, value in headers.items()}

    def _price(self) -> dict[str, float] | None:
        both = self._config.pop("cost", None)
        rates = {
            side: require(self._config.pop(f"{side}Cost", both), (int, float), "cost") for side in ("input", "output")
        }
        if None in rates.values() and rates != dict.fromkeys(rates):
            raise EvalkitError("give both inputCost and outputCost")
        return None if None in rates.values() else {side: rate * 1e6 for side, rate in rates.items()}

    def _url(self, host_variable: str, version: str, *variables: str) -> str | None:
        url = self._take("apiBaseUrl")
        if host := self._take("apiHost", *[host_variable] * (not url)):
            return f"{host if '://' in host else f'https://{host}'}{version}"
        return url or self._take("apiBaseUrl", *variables)  # type: ignore[no-any-return]

    def _connection(self) -> dict[str, Any]:
        prefix = self._host.upper().replace("TOGETHERAI", "TOGETHER")
        url = (
            self._url(f"{prefix}_API_HOST", "/v1", f"{prefix}_API_BASE_URL", f"{prefix}_BASE_URL") or _HOSTS[self._host]
        )
        if self._host in ("anthropic", "ollama"):
            url = url.rstrip("/").removesuffix("/v1") + "/v1"
        return {"base_url": url, "api_key": self._key(f"{prefix}_API_KEY", required=self._host != "ollama") or "none"}

    def _google(self) -> dict[str, Any]:
        if self._host == "google":
            url = self._url("GOOGLE_API_HOST", "", "GOOGLE_API_BASE_URL")
            return {"base_url": url, "api_key": self._key("GOOGLE_API_KEY", "GEMINI_API_KEY")}
        project = self._take("projectId", "VERTEX_PROJECT_ID", "GOOGLE_PROJECT_ID", "GOOGLE_CLOUD_PROJECT")
        location = self._take("region", "VERTEX_REGION", "GOOGLE_CLOUD_LOCATION")
        key = self._key("VERTEX_API_KEY", required=False)
        if not key and not project:
            raise EvalkitError("it needs VERTEX_PROJECT_ID or VERTEX_API_KEY. Set one in the environment")
        account = {"api_key": key} if key else {"project": project, "location": location}
        return {"base_url": self._url("VERTEX_API_HOST", ""), **account}

    def _settings(self, given: Mapping[str, Any], known: list[str], name: str) -> dict[str, Any]:
        if unknown := [key for key in given if key not in known]:
            raise EvalkitError(f"the setting {some(unknown)} is not supported")
        return self._without(dict(given), *_SAMPLING) if _NO_SAMPLING.match(name) else dict(given)

    def _without(self, settings: dict[str, Any], *keys: str) -> dict[str, Any]:
        for key in settings.keys() & keys:
            self._drop(key)
        return {key: value for key, value in settings.items() if key not in keys and value is not None}

    def _gemini(self, name: str) -> dict[str, Any]:
        given = (require(self._take("generationConfig"), dict, "generationConfig") or {}) | self._config
        snake = {re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", key): value for key, value in given.items()}
        settings = self._settings(snake, _GEMINI_SETTINGS, name)
        if schema := settings.get("response_schema"):
            settings["response_schema"] = js.parse(schema, schema) if isinstance(schema, str) else schema
            settings["response_mime_type"] = "application/json"
        return settings

    def _openai(self, name: str, responses: bool) -> dict[str, Any]:
        extra, bare = require(self._take("passthrough"), dict, "passthrough") or {}, self._take("omitDefaults")
        self._take("showThinking")
        if self._host == "ollama" and (form := self._take("format")):
            schema = {"type": "json_schema", "json_schema": {"name": "reply", "schema": form}}
            self._config["response_format"] = {"type": "json_object"} if form == "json" else schema
        given = {_RENAMED.get(key, key): value for key, value in self._config.items()}
        settings, limit = (
            self._settings(given, _OPENAI_SETTINGS, name),
            "max_output_tokens" if responses else "max_tokens",
        )
        if self._host == "anthropic" and "tools" in settings:
            raise EvalkitError("the setting tools is not supported")
        if self._host != "ollama" and (reasons := _REASONS.match(name)):
            newer, effort = (
                (reasons[4] or "") > "5",
                settings.get("reasoning_effort") or _at(settings, "reasoning").get("effort"),
            )
            if newer and not responses and "max_tokens" in settings:
                settings.setdefault("max_completion_tokens", settings.pop("max_tokens"))
            dropped = () if newer and effort == "none" else ("temperature", "top_p") if newer else ("temperature",)
            settings = self._without(settings, "max_tokens", *dropped)
        elif self._host != "ollama":
            most = js.parse(
                self._env.get("OPENAI_MAX_TOKENS", ""), 2048 if "claude" in name and _NO_SAMPLING.match(name) else 1024
            )
            defaults = {limit: most, "temperature": js.parse(self._env.get("OPENAI_TEMPERATURE", ""), 0)}
            defaults = {} if bare else {limit: most} if _NO_SAMPLING.match(name) else defaults
            settings = defaults | self._without(
                settings, "max_completion_tokens", *["reasoning_effort"] * (self._host == "openai")
            )
        if responses:
            settings = _for_responses(self._without(settings, "max_tokens", "max_completion_tokens"))
        return {"api": "responses" if responses else "chat", "extra_body": settings | extra}

    async def call(self, prompt: str, context: object, accept: Accept) -> Response:
        try:
            reply = await ask(self.model, self._messages(prompt), accept=accept)
        except CallError as error:
            if error.reply is None or "refused" in str(error):
                raise
            reply = error.reply  # promptfoo grades a reply that is empty or cut off
        fields = {"output": self._output(reply), "cost": reply.cost}
        if reply.input_tokens is not None and reply.output_tokens is not None:
            details = {"reasoning": reply.reasoning_tokens or 0, "cacheReadInputTokens": reply.cached_tokens or 0}
            usage = {"prompt": reply.input_tokens, "completion": reply.output_tokens, "completionDetails": details}
            fields["tokenUsage"] = usage | {"total": reply.input_tokens + reply.output_tokens}
        return Response(fields, reply)

    def _messages(self, prompt: str) -> Messages:
        chat = parse_yaml(prompt, "The prompt") if prompt.lstrip().startswith("- role:") else js.parse(prompt)
        if not self._plain_text:
            if isinstance(chat, list) and chat and all(isinstance(turn, dict) and "role" in turn for turn in chat):
                return [{"content": _text_of(turn.get("parts")), **turn} if "parts" in turn else turn for turn in chat]
            if chat is js.UNDEFINED and re.fullmatch(r'(?s)\{.*\}|\[\s*[{"].*\]', prompt.strip()):
                raise EvalkitError("The prompt looks like JSON and is not. Write a var in it as {{ name | dump }}.")
        return [{"role": "user", "content": prompt}]

    def _output(self, reply: Reply) -> Any:
        if calls := [{"type": "function", "function": call} for call in reply.tools]:
            return {"role": "assistant", "content": reply.text, "tool_calls": calls} if reply.text else calls
        return js.parse(reply.text, reply.text) if self._parses else reply.text


def _text_of(parts: Any) -> str:
    return "".join(part["text"] for part in parts)


def _at(settings: Mapping[str, Any], key: str) -> dict[str, Any]:
    return require(settings.get(key), dict, key) or {}


def _for_responses(settings: dict[str, Any]) -> dict[str, Any]:
    """The Responses API keeps the format, the verbosity and the effort in other places."""
    text = {"verbosity": settings.pop("verbosity")} if "verbosity" in settings else {}
    if form := settings.pop("response_format", None):
        strict = {"name": "reply", "strict": True} if form.get("type") == "json_schema" else {}
        text["format"] = strict | {key: form[key] for key in form if key != "json_schema"} | _at(form, "json_schema")
    if effort := settings.pop("reasoning_effort", None):
        settings["reasoning"] = {"effort": effort, **_at(settings, "reasoning")}
    return settings | {"text": text} if text else settings
