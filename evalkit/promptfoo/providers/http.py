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
from ...errors import EvalkitError, join_limited, shorten
from .. import _scripts as scripts
from .. import js
from .._config_folder import Project, is_file, require
from ..templates import each_string, render, require_supported
from .response import Accept, BodyModel, Response, ask_allowing_incomplete, response_from

_SETTINGS = ("url", "method", "headers", "body", "queryParams", "transformResponse", "responseParser", "validateStatus")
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
        if unknown := [key for key in config if key not in _SETTINGS]:
            raise EvalkitError(f"the setting {join_limited(unknown)} is not supported")
        if not re.match(r"https?://|\{\{", require(url, str, "url")):
            raise EvalkitError("it needs a url that starts with http:// or https://")
        self._request: dict[str, Any] = {"url": url, "method": require(config.get("method"), str, "method") or "GET"}
        self._request |= {key: require(config.get(key), dict, key) or {} for key in ("headers", "queryParams")}
        self._body = config.get("body")
        require_supported([self._request, self._body])
        secrets.remember_named(self._request)
        self.url, self.model = secrets.redact(url), HttpTarget(url)
        self._read = _script(
            project, config.get("transformResponse") or config.get("responseParser"), "json, text, context"
        )
        self._is_valid = _script(project, config.get("validateStatus"), "status")

    async def call(self, prompt: str, context: Mapping[str, Any], accept: Accept) -> Response:
        request = self._filled({**context["vars"], "prompt": prompt})
        reply = await ask_allowing_incomplete(self.model, [{"role": "user", "content": request}])
        text, details = json.loads(reply.text)
        data = js.parse(text, None)
        try:
            if self._is_valid and not js.truthy(await self._is_valid(details["status"])):
                raise CallError(f"HTTP {details['status']}: {shorten(text)}")
            output = (
                await self._read(data, text, {"response": details}) if self._read else data if js.truthy(data) else text
            )
        except js.Thrown as error:
            raise EvalkitError(f"The response's transform threw {error}") from None
        is_response = (
            self._read and isinstance(output, dict) and (js.truthy(output.get("output")) or output.get("error"))
        )
        fields = output if is_response else {"output": None if output is js.UNDEFINED else output}
        return response_from({"metadata": {"http": details}} | fields, reply)

    def _filled(self, variables: Mapping[str, Any]) -> dict[str, Any]:
        request = each_string(self._request, lambda text: render(text, variables))
        headers = {name.lower(): js.as_string(value) for name, value in request["headers"].items()}
        query = {name: js.as_string(value) for name, value in request["queryParams"].items()}
        filled = {"method": request["method"].upper(), "url": request["url"], "headers": headers, "params": query}
        if self._body is None or filled["method"] == "GET":
            return filled
        if not isinstance(self._body, str):
            headers.setdefault("content-type", "application/json")
            return filled | {
                "data": js.stringify(each_string(self._body, lambda text: _nested(render(text, variables))))
            }
        body = render(self._body, variables)
        if (
            "json" in headers.setdefault("content-type", "application/x-www-form-urlencoded")
            and js.parse(body) is js.UNDEFINED
        ):
            escaped = each_string(dict(variables), lambda text: js.stringify(text)[1:-1])
            body = render(self._body, escaped)
        return filled | {"data": body}


def _nested(text: str) -> Any:
    """Send a field of the body that comes out as a JSON object or list as one."""
    return value if isinstance(value := js.parse(text), dict | list) else text


def _script(project: Project, code: Any, parameters: str) -> scripts.Script | None:
    if not require(code, str, "a script"):
        return None
    if is_file(code):
        return scripts.from_file(project, code, "get_transform")
    scripts.require_portable(code := code.strip().rstrip(";"))
    return scripts.javascript(code if _FUNCTION.match(code) else f"({parameters}) => ({code}\n)")
