"""The `http` provider: a request made from templates, sent through the run's cache, retries and limits."""

import json
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

import aiohttp

from ...engine.data._reply import MAX_ANSWER_CHARACTERS, Reply
from ...engine.models._client import CallError, Client, Endpoint, Messages, Schema, connection_error, http_error
from ...engine.utils import secrets
from ...errors import EvalkitError, shorten
from .. import _scripts as scripts
from .. import js
from .._config_folder import Project, is_file, refuse, require, section
from ..templates import each_string, render, require_supported
from .response import Accept, BodyModel, Response, ask_allowing_incomplete, response_from

_SETTINGS = {"url", "method", "headers", "body", "transformResponse"}
_FUNCTION = re.compile(r"\s*(async\s+)?(function\b|(\([\w\s,{}]*\)|\w+)\s*=>)")
_MAX_BYTES = 4 * MAX_ANSWER_CHARACTERS


class HttpTarget(BodyModel):
    """An HTTP service wrapped as a `Model`: its one message is the request, and its reply is the response."""

    def __init__(self, url: str) -> None:
        super().__init__("openai:http")
        self.label = "http:" + secrets.redact(urlsplit(url).netloc.rpartition("@")[2])

    def endpoint(self) -> Endpoint:
        return Endpoint("http")

    def require_key(self) -> None:
        pass

    def connect(self, endpoint: Endpoint) -> Client:
        return _Client()

    def read(self, body: Any, endpoint: Endpoint) -> Reply:
        reply, status = Reply(json.dumps(body)), body[1]["status"]
        if status >= 300:  # promptfoo grades such a response; as an error it stays out of the cache
            raise CallError(f"HTTP {status}", reply=reply)
        return reply


class _Client:
    def __init__(self) -> None:
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(),  # the run times each call
        )

    async def call(self, messages: Messages, schema: Schema | None) -> Any:
        try:
            async with self._session.request(**messages[0]["content"]) as response:
                body = bytearray()
                async for chunk in response.content.iter_any():
                    body += chunk
                    if len(body) > _MAX_BYTES:
                        raise CallError(f"The response is over {_MAX_BYTES:,} bytes.")
        except ValueError as error:
            raise CallError(f"The request cannot be sent: {error}") from None
        except (aiohttp.ClientError, OSError) as error:
            raise connection_error(error) from None
        text = body.decode("utf-8", "replace")
        headers = {name.lower(): value for name, value in response.headers.items() if not secrets.is_secret(name)}
        if response.status in (401, 403, 404, 429):
            raise http_error(response.status, shorten(text), headers)
        return [text, {"status": response.status, "statusText": response.reason, "headers": headers}]

    async def close(self) -> None:
        await self._session.close()


class Service:
    def __init__(self, project: Project, url: str, config: Mapping[str, Any]) -> None:
        refuse(config.keys() - _SETTINGS)
        if not re.match(r"https?://|\{\{", require(url, str, "url")):
            raise EvalkitError("it needs a url that starts with http:// or https://")
        method = require(config.get("method"), str, "method") or "GET"
        self._request = {"url": url, "method": method, "headers": section(config, "headers")}
        self._body = require(config.get("body"), dict, "body")
        require_supported([self._request, self._body])
        secrets.remember_named(self._request)
        self.url, self.model = secrets.redact(url), HttpTarget(url)
        self._read = _reader(project, config.get("transformResponse"))

    async def call(self, prompt: str, context: Mapping[str, Any], accept: Accept) -> Response:
        request = self._filled({**context["vars"], "prompt": prompt})
        reply = await ask_allowing_incomplete(self.model, [{"role": "user", "content": request}])
        text, details = json.loads(reply.text)
        fields = await self._fields(js.parse(text, None), text, details)
        return response_from({"metadata": {"http": details}} | fields, reply)

    async def _fields(self, data: Any, text: str, details: Any) -> dict[str, Any]:
        if not self._read:
            return {"output": data if js.truthy(data) else text}
        try:
            made = await self._read(data, text, {"response": details})
        except js.Thrown as error:
            raise EvalkitError(f"The response's transform threw {error}") from None
        if isinstance(made, dict) and (js.truthy(made.get("output")) or made.get("error")):
            return made
        return {} if made is js.UNDEFINED else {"output": made}

    def _filled(self, variables: Mapping[str, Any]) -> dict[str, Any]:
        request: dict[str, Any] = each_string(self._request, lambda text: render(text, variables))
        headers = {name.lower(): js.as_string(value) for name, value in request["headers"].items()}
        request |= {"method": request["method"].upper(), "headers": headers}
        if self._body is not None and request["method"] != "GET":
            headers.setdefault("content-type", "application/json")
            request["data"] = js.stringify(each_string(self._body, lambda text: _nested(render(text, variables))))
        return request


def _nested(text: str) -> Any:
    """Send a field of the body that comes out as a JSON object or list as one."""
    return value if isinstance(value := js.parse(text), dict | list) else text


def _reader(project: Project, code: Any) -> scripts.Script | None:
    if not require(code, str, "a script"):
        return None
    if is_file(code):
        return scripts.from_file(project, code, "get_transform")
    scripts.require_portable(code := code.strip().rstrip(";"))
    return scripts.javascript(code if _FUNCTION.match(code) else f"(json, text, context) => ({code}\n)")
