"""One attempt at Gemini or Vertex AI."""

import base64
import importlib.util
import json
import mimetypes
import os
from typing import Any, NamedTuple
from urllib.parse import urlsplit
from urllib.request import getproxies

import aiohttp
import google.auth
from google import genai
from google.auth.exceptions import GoogleAuthError, TransportError
from google.genai import errors, types
from google.oauth2.credentials import Credentials
from pydantic import ValidationError

from ...errors import EvalkitError, shorten
from ..replies._tool_calls import as_tool_call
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

# The SDK runs no function on its own, and hands over the body unread, so it makes no further billed request either.
_ONE_REQUEST = {"automatic_function_calling": {"disable": True}, "should_return_http_response": True}
# Gemini refuses a function call in the history that it has not signed, unless the call bears this.
_UNSIGNED = "skip_thought_signature_validator"


class _NoDict:
    def __contains__(self, name: str) -> bool:
        """Say at once what Python would find by walking every field. The SDK asks this for each field, in each call."""
        return False


class _Config(types.GenerateContentConfig, _NoDict):
    pass


class _Part(types.Part, _NoDict):
    pass


class _Call(NamedTuple):
    id: str | None
    name: str
    gemini_id: str | None  # Gemini 3 names each call, and wants that name in the response


def config_from(settings: dict[str, Any]) -> types.GenerateContentConfig:
    try:
        return _Config.model_validate(settings | _ONE_REQUEST)
    except ValidationError as error:
        faults = "; ".join(f"{fault['loc'][0]}: {fault['msg']}" for fault in error.errors())
        raise EvalkitError(
            f"Gemini cannot take these settings ({faults}). Use GenerateContentConfig's names."
        ) from None


def project_of(credentials: Any) -> str | None:
    """Find the project that these credentials name, or else Google's default ones."""
    project = getattr(credentials, "project_id", None)
    if credentials is None:
        try:
            credentials, project = google.auth.default()
        except GoogleAuthError:
            return None
    return project or getattr(credentials, "quota_project_id", None)


class GeminiClient:
    def __init__(self, name: str, settings: dict[str, Any], endpoint: Endpoint) -> None:
        self._name, self._config = name, config_from(settings)
        vertex, key, credentials = endpoint.provider == "vertex", endpoint.api_key or None, endpoint.credentials
        # Given nothing, the SDK would send the environment's credentials to any host.
        if not key and not endpoint.project:
            key = "none"
        elif not key and not endpoint.trusted:
            credentials = credentials or Credentials("none")  # type: ignore[no-untyped-call]
        # The Gemini API's stable version has no previews and no -latest names.
        usual_version = None if vertex or "GOOGLE_GENAI_API_VERSION" in os.environ else "v1beta"
        self._connection_errors: tuple[type[Exception], ...] = (aiohttp.ClientError, OSError, TransportError)
        self._http = self._session = None
        if not vertex and not getproxies():  # the SDK's own session looks for a proxy, on a thread, in every call
            self._session = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))
        try:
            if needs_httpx():
                httpx = importlib.import_module("httpx" if importlib.util.find_spec("httpx") else "httpx2")
                self._http = httpx.AsyncClient(limits=httpx.Limits(max_connections=None))
                self._connection_errors += (httpx.RequestError,)
            self._sdk = genai.Client(
                vertexai=vertex,
                api_key=key,
                project=endpoint.project,
                location=endpoint.location,
                credentials=credentials,
                http_options=types.HttpOptions(
                    base_url=endpoint.url,
                    api_version=usual_version if endpoint.api == "chat" else endpoint.api,
                    headers=endpoint.headers,
                    retry_options=types.HttpRetryOptions(attempts=1),
                    httpx_async_client=self._http,
                    aiohttp_client=self._session,
                    async_client_args={"middlewares": [_fail_at_once]},
                ),
            ).aio
        except (GoogleAuthError, ValueError) as error:
            raise CallError(f"Cannot use these settings: {error}", "fatal") from None

    async def call(self, messages: Messages, schema: Schema | None) -> Any:
        system, contents = _as_contents(messages)
        extra: dict[str, Any] = {"system_instruction": system} if system else {}
        if schema:
            extra |= {"response_mime_type": "application/json", "response_json_schema": schema}
        config = self._config.model_copy(update=extra) if extra else self._config
        try:
            response = await self._sdk.models.generate_content(model=self._name, contents=contents, config=config)
            return json.loads(getattr(response.sdk_http_response, "body", ""))
        except errors.APIError as error:
            details = error.details.get("error", error.details) if isinstance(error.details, dict) else error.details
            raise http_error(error.code, details, getattr(error.response, "headers", {}), schema=bool(schema)) from None
        except self._connection_errors as error:
            raise connection_error(error) from None
        except GoogleAuthError as error:
            problem = f"Google's credentials do not work: {error}"
            raise CallError(problem, "transient" if error.retryable else "fatal") from None
        except (AttributeError, TypeError, ValueError) as error:
            raise unreadable(getattr(error, "doc", error)) from None

    async def close(self) -> None:
        await self._sdk.aclose()
        if self._http:
            await self._http.aclose()
        if self._session:
            await self._session.close()


async def _fail_at_once(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    """Report a lost connection as our own error. Older SDKs would sleep and send the request again, uncounted."""
    try:
        return await send(request)
    except aiohttp.ClientConnectionError as error:
        raise connection_error(error) from None


def _as_contents(messages: Messages) -> tuple[str, Any]:
    """Split a chat into Gemini's system instruction and contents."""
    if not all(isinstance(message.get("content") or "", str) or message["role"] == "user" for message in messages):
        raise CallError("Messages for Gemini must be text. Only the user's may have parts.")
    system: list[str] = []
    turns: list[tuple[str, list[Any]]] = []
    waiting: list[_Call] = []  # the calls that have no result yet
    for message in messages:
        if message["role"] in ("system", "developer"):
            system.append(message["content"])
        elif message["role"] == "tool" and waiting:
            if turns[-1][0] == "model":  # the results of one turn's calls go back together
                turns.append(("user", []))
            turns[-1][1].append(_response_part(message, waiting))
        elif message["role"] in ("user", "tool"):
            said = message["content"]
            turns.append(("user", list(map(_user_part, said)) if isinstance(said, list) else [{"text": said}]))
        else:
            parts, waiting = _model_parts(message)
            turns.append(("model", parts))
    contents = [types.Content(role=role, parts=[_Part(**part) for part in parts]) for role, parts in turns]
    # The SDK takes a lone turn faster than a list of one.
    return "\n\n".join(system), contents[0] if len(contents) == 1 else contents


def _user_part(part: Any) -> dict[str, Any]:
    """Convert a text or an image from OpenAI's form."""
    if part.get("type") == "text":
        return {"text": part["text"]}
    if part.get("type") != "image_url":
        raise CallError(f"Messages for Gemini must be text or images, not {shorten(repr(part), 60)}.")
    url = part["image_url"]["url"]
    if not url.startswith("data:"):
        return {
            "file_data": {"file_uri": url, "mime_type": mimetypes.guess_type(urlsplit(url).path)[0] or "image/jpeg"}
        }
    kind, _, data = url.removeprefix("data:").partition(";base64,")
    return {"inline_data": {"mime_type": kind, "data": base64.b64decode(data)}}


def _model_parts(message: dict[str, Any]) -> tuple[list[Any], list[_Call]]:
    """Return the parts of the model's turn, and its calls."""
    calls = message.get("tool_calls") or []
    if OWN_TURN in message:
        asked = [part["functionCall"] for part in message[OWN_TURN] if "functionCall" in part]
        pairs = zip(calls, asked, strict=True)
        return message[OWN_TURN], [_Call(ours["id"], theirs["name"], theirs.get("id")) for ours, theirs in pairs]
    parts: list[Any] = [{"text": message["content"]}] if message.get("content") or not calls else []
    made = []
    for given in calls:
        call = as_tool_call(given)
        parts.append(
            {"function_call": {"name": call["name"], "args": call["arguments"]}, "thought_signature": _UNSIGNED}
        )
        made.append(_Call(given.get("id"), call["name"], None))
    return parts, made


def _response_part(result: dict[str, Any], waiting: list[_Call]) -> dict[str, Any]:
    at = next((at for at, call in enumerate(waiting) if call.id == result.get("tool_call_id")), 0)
    call = waiting.pop(at)
    return {"function_response": {"id": call.gemini_id, "name": call.name, "response": {"output": result["content"]}}}
