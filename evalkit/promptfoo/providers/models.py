"""Turn a hosted provider's id and config into a `Model`, and ask it."""

import dataclasses
import functools
import json
import os
import re
from typing import Any

from ...engine.data._reply import Reply
from ...engine.models._client import CallError, Endpoint, Messages
from ...engine.models._hosts import GOOGLE, HOSTS
from ...engine.utils.prices import listed_price
from ...errors import EvalkitError
from .. import js
from .._config_folder import Project, refuse, require, section
from .._lenient_parsing import parse_yaml
from .bodies import Reader
from .response import Accept, BodyModel, Response, ask_allowing_incomplete
from .settings import gemini_settings, openai_settings

_HOSTS = HOSTS.keys() - {"azure", *GOOGLE}
_OWN_PRICES = ("anthropic", "deepseek", "mistral")
_ID = re.compile(r"(\w+)(?::(chat|responses|messages|completion)\b)?(?::(.*))?")
_ROLE = re.compile("(?m)^(system|user|assistant|thinking):")
_OTHER_KINDS = re.compile(
    r"(embeddings?|image|video|audio|assistant|realtime|moderation|transcription|agents?|live)(:|$)|codex"
)


class _HostedModel(BodyModel):
    def read(self, body: Any, endpoint: Endpoint) -> Reply:
        try:
            return _holding(body, super().read(body, endpoint))
        except CallError as error:
            if error.reply:
                error.reply = _holding(body, error.reply)
            raise

    def settings_text(self) -> str:
        """Keep these replies apart in the cache from an ordinary model's answers."""
        return f"verbatim {super().settings_text()}"


def _holding(body: Any, reply: Reply) -> Reply:
    return dataclasses.replace(
        reply, text=json.dumps(body), tools=None, sources=None, reasoning="", _provider_turn=None
    )


class Hosted:
    def __init__(self, project: Project, given: str, config: dict[str, Any]) -> None:
        host, kind, name = found.groups("") if (found := _ID.fullmatch(given)) else ("", "", "")
        other_kind = _OTHER_KINDS.match(name) or (kind == "completion" and host != "ollama")
        if host not in (*_HOSTS, "google", "vertex") or other_kind or (host == "vertex" and "gemini" not in name):
            raise EvalkitError(
                "this provider is not supported. Use openai:chat:NAME with apiBaseUrl, http, or a Python file"
            )
        if not name:
            raise EvalkitError(f"name a model, as in {given}:NAME")
        if re.search(r"\{[{%]", js.stringify(config)):
            raise EvalkitError("a template in a model's config is not supported, but for {{ env.NAME }} that is set")
        usual = {"openai": f"openai:{name}", "ollama": f"ollama:{kind or 'completion'}:{name}"}
        self.id, self._host, self._config = usual.get(host, given), host, config
        self._plain_text = host == "ollama" and kind != "chat"
        parses = host not in ("ollama", "mistral") and section(config, "response_format").get("type") == "json_schema"
        self._reader = Reader(host, config.pop("showThinking", None) is not False and host != "mistral", parses)
        note = functools.partial(project.note, f"provider {given}")
        headers = require(self._take("headers"), dict, "headers") or {}
        if host == "openai" and (organization := self._take("organization", "OPENAI_ORGANIZATION")):
            headers = {"OpenAI-Organization": organization, **headers}
        headers = {header: js.as_string(value) for header, value in headers.items()}
        options: dict[str, Any] = {"headers": headers, "price": self._price(name)}
        if host in _HOSTS:
            options |= self._connection() | openai_settings(host, kind, name, config, note)
        else:
            options |= (self._google() if host == "google" else self._vertex()) | gemini_settings(name, config, note)
        sdk = {"google": "gemini", "vertex": "vertex"}.get(host, "openai")
        self.model = _HostedModel(f"{sdk}:{name}", **options)

    def _take(self, key: str, *variables: str) -> Any:
        return self._config.pop(key, None) or next(filter(None, map(os.environ.get, variables)), None)

    def _key(self, *variables: str, required: bool = True) -> str | None:
        """Find the key as promptfoo does, which sends a provider's usual one to whatever URL the config gives."""
        variables = (own,) if (own := self._take("apiKeyEnvar")) else variables
        if not (key := self._take("apiKey", *variables)) and required:
            raise EvalkitError(f"it needs {' or '.join(variables)}. Set it in the environment or in a .env file")
        return key and str(key)

    def _price(self, name: str) -> dict[str, float] | None:
        rates = {side: self._config.pop(f"{side}Cost", None) for side in ("input", "output")}
        if all(rate is None for rate in rates.values()):
            # Behind a proxy, the Model would look for the name among OpenAI's.
            return dataclasses.asdict(price) if self._host in _OWN_PRICES and (price := listed_price(name)) else None
        if not all(map(js.is_number, rates.values())):
            raise EvalkitError("give both inputCost and outputCost, in dollars per token")
        return {side: rate * 1e6 for side, rate in rates.items()}

    def _url(self, host_variable: str, *variables: str) -> Any:
        if os.environ.get(host_variable) and not self._config.get("apiBaseUrl"):
            raise EvalkitError(f"{host_variable} is not supported; give the whole address as apiBaseUrl")
        return self._take("apiBaseUrl", *variables)

    def _connection(self) -> dict[str, Any]:
        host = HOSTS[self._host]
        prefix = host.key_variables[0].removesuffix("_API_KEY")
        url = self._url(f"{prefix}_API_HOST", f"{prefix}_API_BASE_URL", f"{prefix}_BASE_URL") or host.url
        if self._host in ("anthropic", "ollama"):
            url = host.with_path(url)
        return {"base_url": url, "api_key": self._key(*host.key_variables, required=self._host != "ollama") or "none"}

    def _google(self) -> dict[str, Any]:
        return {
            "base_url": self._url("GOOGLE_API_HOST", "GOOGLE_API_BASE_URL"),
            "api_key": self._key(*HOSTS["gemini"].key_variables),
            "api": self._take("apiVersion") or "v1beta",
        }

    def _vertex(self) -> dict[str, Any]:
        project = self._take("projectId", "VERTEX_PROJECT_ID", "GOOGLE_PROJECT_ID", "GOOGLE_CLOUD_PROJECT")
        location = self._take("region", "VERTEX_REGION", "GOOGLE_CLOUD_LOCATION")
        key = self._key("VERTEX_API_KEY", required=False)
        if not key and not project:
            raise EvalkitError("it needs VERTEX_PROJECT_ID or VERTEX_API_KEY. Set one in the environment")
        account = {"api_key": key} if key else {"project": project, "location": location}
        return {"base_url": self._url("VERTEX_API_HOST"), **account}

    async def call(self, prompt: str, context: object, accept: Accept) -> Response:
        def read(reply: Reply) -> Response:
            fields = self._reader.fields(json.loads(reply.text))
            return Response(fields | {"cost": reply.cost}, reply)

        return read(
            await ask_allowing_incomplete(
                self.model, self._messages(prompt), accept and (lambda body: accept(read(Reply(body))))
            )
        )

    def _messages(self, prompt: str) -> Messages:
        chat = parse_yaml(prompt, "The prompt") if prompt.lstrip().startswith("- role:") else js.parse(prompt)
        if not self._plain_text:
            if isinstance(chat, list) and chat and all(isinstance(turn, dict) and "role" in turn for turn in chat):
                refuse({"parts"}.intersection(key for turn in chat for key in turn))
                return chat
            if chat is js.UNDEFINED and re.fullmatch(r'(?s)\{.*\}|\[\s*[{"].*\]', prompt.strip()):
                raise EvalkitError("The prompt looks like JSON and is not. Write a var in it as {{ name | dump }}.")
        if self._host == "anthropic":  # promptfoo trims each line, and drops the blank ones
            prompt = "\n".join(filter(None, map(str.strip, prompt.split("\n"))))
            if role := _ROLE.search(prompt):
                raise EvalkitError(
                    f"A line that opens with {role[0]} is not supported. Write the prompt as a JSON chat."
                )
        return [{"role": "user", "content": prompt}]
