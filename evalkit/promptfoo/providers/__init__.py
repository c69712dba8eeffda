"""Read a provider from a config, and call it: `echo`, a Python file, an HTTP service or a hosted model."""

import asyncio
import time
from collections.abc import Mapping
from typing import Any

from ...engine.data._reply import Reply
from ...engine.models._client import CallError
from ...engine.models._model import Model
from ...errors import EvalkitError
from .. import _scripts as scripts
from .. import js
from .._config_folder import DATA, FILE, NUMBER, Project, at, is_file, listed, require, split_reference, suffix_of
from .http import Service
from .models import Hosted
from .response import Accept, Caller, Crashed, Response, response_from

_KEYS = ("id", "label", "config", "prompts", "transform", "delay", "env")
_RUN_LIMITS = ("timeout", "responseTimeout", "maxConcurrency")


class Provider:
    def __init__(self, project: Project, spec: Mapping[str, Any], settings: Mapping[str, Any]) -> None:
        """Read a provider. `settings` come from the prompt and the test, and overrule the config of a hosted model."""
        self.spec, self.label = spec, js.as_string(spec.get("label") or "")
        self.id: str = require(spec.get("id"), str, "a provider's id") or ""
        self.models: tuple[Model, ...] = ()
        self.transform = scripts.transform(project, spec.get("transform"))
        self._delay_s = (require(spec.get("delay"), NUMBER, "delay") or 0) / 1000
        project.note_unknown(f"provider {self.name}", spec, _KEYS)
        config = project.inlined(require(spec.get("config"), dict, "config") or {})
        config.pop("maxRetries", None)  # retries belong to the run
        is_python = self.id.startswith("python:") or (is_file(self.id) and suffix_of(self.id) == ".py")
        for key in _RUN_LIMITS:
            if not is_python and config.pop(key, None) is not None:  # a script reads its own config
                project.note(f"provider {self.name}", f"{key} is ignored, as the run sets the timeout and concurrency")
        self._call: Caller
        if self.id == "echo":
            self._call = _echo
        elif is_python:
            options = {"id": self.id, "config": {"basePath": str(project.folder), **config}}
            self._call = _python(scripts.from_file(project, self.id.removeprefix("python:"), "call_api"), options)
            if len(spec) == 1:
                path, function = split_reference(self.id.removeprefix("python:"))
                self.id = f"python:{path}:{function or 'default'}"
            if "pythonExecutable" in config:
                project.note(f"provider {self.name}", "pythonExecutable is not supported, so it runs in this Python")
        elif self.id.partition(":")[0] in ("http", "https"):
            service = Service(project, config.get("url") or self.id, config)
            self.id, self._call, self.models = service.url, service.call, (service.model,)
        else:
            hosted = Hosted(
                project, self.id, config | project.inlined(dict(settings)), require(spec.get("env"), dict, "env") or {}
            )
            self._call, self.models = hosted.call, (hosted.model,)
            self.id = hosted.id if len(spec) == 1 else self.id  # promptfoo tidies only an id that stands alone

    @property
    def name(self) -> str:
        return self.label or self.id.removeprefix(FILE).removeprefix("python:").removesuffix(":default")

    async def call(self, prompt: str, context: Mapping[str, Any], accept: Accept = None) -> Response:
        """Get the response to a prompt. `accept` raises on a reply that should not be cached."""
        started = time.perf_counter()
        try:
            response = await self._call(prompt, context, accept)
        except CallError as error:
            response = Response({"error": str(error)}, Reply(""))
        fields, reply = response.fields, response.reply
        if reply.latency_s is None:
            reported = fields.get("latencyMs")
            reply.latency_s = reported / 1000 if js.is_number(reported) else time.perf_counter() - started
        fields |= {
            "latencyMs": round(reply.latency_s * 1000),
            "cached": reply.cache_age_s is not None or bool(fields.get("cached")),
        }
        if self._delay_s and not fields["cached"]:
            await asyncio.sleep(self._delay_s)
        return response


async def _echo(prompt: str, context: object, accept: Accept) -> Response:
    return Response({"output": prompt, "cost": 0}, Reply("", cost=0))


def _python(script: scripts.Script, options: Mapping[str, Any]) -> Caller:
    async def call(prompt: str, context: Mapping[str, Any], accept: Accept) -> Response:
        try:
            return response_from(await script(prompt, options, context))
        except js.Thrown as error:
            raise Crashed(f"The provider raised {error}") from None

    return call


def provider_specs(project: Project, given: Any) -> list[dict[str, Any]]:
    """List each provider as a mapping with an id, however it is written."""
    specs = []
    for entry in listed(given):
        if is_file(entry) and suffix_of(entry) in DATA:
            entry = listed(project.config(entry))
        for spec in listed(entry):
            spec = {"id": spec} if isinstance(spec, str) else require(spec, dict, "a provider") or {}
            if "id" not in spec and len(spec) == 1 and isinstance(inner := next(iter(spec.values())), dict):
                spec = {"label": inner.get("id"), **inner, "id": next(iter(spec))}
            specs.append(spec)
    return specs


def load_provider(project: Project, given: Any, settings: Mapping[str, Any] | None = None) -> Provider:
    def load() -> Provider:
        if len(specs := provider_specs(project, given)) != 1:
            raise EvalkitError(f"one provider is needed here, not {len(specs)}")
        with at(f"provider {specs[0].get('label') or specs[0].get('id')}"):
            return Provider(project, specs[0], settings or {})

    return project.once(("provider", repr(given), repr(settings or {})), load)
