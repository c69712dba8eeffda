"""Read a provider from a config, and call it: `echo`, a Python file, an HTTP service or a hosted model."""

import time
from collections.abc import Mapping
from typing import Any

from ...engine.data._reply import Reply
from ...engine.models._client import CallError
from ...engine.models._model import Model
from .. import _scripts as scripts
from .. import js
from .._config_folder import (
    DATA,
    FILE,
    Project,
    at,
    is_file,
    listed,
    refuse,
    require,
    section,
    suffix_of,
)
from .http import Service
from .models import Hosted
from .response import Accept, Caller, Crashed, Response, response_from

_KEYS = {"id", "label", "config", "transform"}


class Provider:
    def __init__(self, project: Project, spec: Mapping[str, Any]) -> None:
        refuse(spec.keys() - _KEYS)
        self.spec, self.label = spec, js.as_string(spec.get("label") or "")
        self.id: str = require(spec.get("id"), str, "a provider's id") or ""
        self.models: tuple[Model, ...] = ()
        self.transform = scripts.transform(project, spec.get("transform"))
        config = project.inlined(section(spec, "config"))
        config.pop("maxRetries", None)  # retries belong to the run
        self._call: Caller
        if self.id == "echo":
            self._call = _echo
        elif self.id.startswith("python:") or (is_file(self.id) and suffix_of(self.id) == ".py"):
            options = {"id": self.id, "config": {"basePath": str(project.folder), **config}}
            self._call = _python(scripts.from_file(project, self.id.removeprefix("python:"), "call_api"), options)
            if "pythonExecutable" in config:
                project.note(f"provider {self.name}", "pythonExecutable is not supported, so it runs in this Python")
        elif self.id.partition(":")[0] in ("http", "https"):
            service = Service(project, config.get("url") or self.id, config)
            self.id, self._call, self.models = service.url, service.call, (service.model,)
        else:
            hosted = Hosted(project, self.id, config)
            self._call, self.models = hosted.call, (hosted.model,)
            self.id = hosted.id if len(spec) == 1 else self.id  # promptfoo tidies only an id that stands alone

    @property
    def name(self) -> str:
        return self.label or self.id.removeprefix(FILE).removeprefix("python:")

    def answers_to(self, pattern: str) -> bool:
        """Match a label or an id in full, by the part before a colon, or by a prefix and `*`."""
        start = pattern[:-1] if pattern.endswith("*") else f"{pattern}:"
        return any(
            name == pattern or name.startswith(start) for name in (self.label or self.id, self.id, self.spec["id"])
        )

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


def load_providers(project: Project, given: Any) -> list[Provider]:
    """Load each provider, however it is written."""
    providers = []
    for entry in listed(given):
        in_file = is_file(entry) and suffix_of(entry) in DATA
        for written in listed(project.config(entry)) if in_file else [entry]:
            spec = written if isinstance(written, dict) else {"id": written}
            with at(f"provider {spec.get('label') or spec.get('id', 'with no id')}"):
                providers.append(Provider(project, spec))
    return providers
