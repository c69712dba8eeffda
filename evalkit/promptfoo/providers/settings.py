"""The settings that promptfoo would send to a model: its defaults, less what it holds back from that model."""

import re
from collections.abc import Callable
from typing import Any

from ...errors import EvalkitError
from .._config_folder import listed, refuse, require, section

Settings = dict[str, Any]
Note = Callable[[str], None]
_REASONS = re.compile(r"(?:.*/)?(?:ft:)?(?:o\d|gpt-5|(?P<newer>gpt-[6-9]))")
_RESPONSES_BY_DEFAULT = re.compile(r"gpt-(5\.[6-9]|[6-9])|(gpt-5|o\d)[\w.]*-(pro|codex)")
_NO_SAMPLING = re.compile(r"claude-[a-z]+-([5-9]|4-[7-9])|gemini-(2\.5-(flash|pro)$|3\.[5-9]-flash|[4-9]|flash-)")
_SAMPLING = ("temperature", "top_p", "top_k")
_COMMON = "temperature top_p max_tokens frequency_penalty presence_penalty seed stop"
_BY_HOST = {"ollama": f"{_COMMON} response_format", "anthropic": "temperature top_p max_tokens stop"}
_OPENAI = f"""{_COMMON} max_completion_tokens max_output_tokens response_format reasoning_effort reasoning verbosity
    instructions tools tool_choice parallel_tool_calls service_tier user metadata store prompt_cache_key"""
_GEMINI = """temperature top_p top_k max_output_tokens stop_sequences seed presence_penalty frequency_penalty
    response_mime_type response_schema thinking_config system_instruction safety_settings"""
_RENAMED = {"num_predict": "max_tokens", "stop_sequences": "stop"}


def _without(settings: Settings, held_back: list[str], note: Note) -> Settings:
    for key in sorted(settings.keys() & held_back):
        note(f"{key} is not sent to this model, as in promptfoo")
    return {key: value for key, value in settings.items() if key not in held_back and value is not None}


def gemini_settings(name: str, config: Settings, note: Note) -> Settings:
    given = section(config, "generationConfig") | {key: config[key] for key in config if key != "generationConfig"}
    snake = {re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", key): value for key, value in given.items()}
    refuse(snake.keys() - _GEMINI.split())
    settings = _without(snake, list(_SAMPLING) if _NO_SAMPLING.match(name) else [], note)
    if schema := section(settings, "response_schema"):
        refuse(schema.keys() & {"$schema"})
        settings["response_mime_type"] = "application/json"
    return settings


def openai_settings(host: str, kind: str | None, name: str, config: Settings, note: Note) -> Settings:
    responses = kind == "responses" or (host == "openai" and not kind and bool(_RESPONSES_BY_DEFAULT.match(name)))
    extra = require(config.pop("passthrough", None), dict, "passthrough") or {}
    settings, defaults = {_RENAMED.get(key, key): config[key] for key in config}, {}
    refuse(settings.keys() - _BY_HOST.get(host, _OPENAI).split())
    if responses and any(
        require(tool, dict, "a tool").get("type") != "function" for tool in listed(settings.get("tools"))
    ):
        raise EvalkitError("only tools of the type function are supported")
    held_back = ["max_tokens", "max_completion_tokens"] if responses else ["max_output_tokens", "instructions"]
    if host != "ollama" and (reasons := _REASONS.match(name)):
        held_back += ["max_tokens", *_refused_sampling(settings, newer=bool(reasons["newer"]))]
        if reasons["newer"] and not responses and "max_tokens" in settings:
            settings.setdefault("max_completion_tokens", settings.pop("max_tokens"))
    else:
        if host == "openai":
            held_back += ["max_completion_tokens", "reasoning_effort", "reasoning", "verbosity"]
        held_back += _SAMPLING if _NO_SAMPLING.match(name) else ()
        defaults = _defaults(host, name, "max_output_tokens" if responses else "max_tokens")
    settings = defaults | _without(settings, held_back, note)
    body = (_for_responses(settings) if responses else settings) | extra
    return {"api": "responses" if responses else "chat", "extra_body": body}


def _refused_sampling(settings: Settings, *, newer: bool) -> tuple[str, ...]:
    """List the sampling settings that a reasoning model does not take."""
    effort = settings.get("reasoning_effort") or section(settings, "reasoning").get("effort")
    if not newer:
        return ("temperature",)
    return () if effort == "none" else _SAMPLING


def _defaults(host: str, name: str, limit: str) -> Settings:
    if host == "ollama":
        return {}
    return {limit: 2048} if _NO_SAMPLING.match(name) else {limit: 1024, "temperature": 0}


def _for_responses(settings: Settings) -> Settings:
    """Move the format and the effort to where the Responses API keeps them."""
    refuse(settings.keys() & {"verbosity"})
    if form := settings.pop("response_format", None):
        strict = {"name": "reply", "strict": True} if form.get("type") == "json_schema" else {}
        settings["text"] = {"format": {"type": form.get("type"), **strict, **section(form, "json_schema")}}
    if effort := settings.pop("reasoning_effort", None):
        settings["reasoning"] = {"effort": effort, **section(settings, "reasoning")}
    return settings
