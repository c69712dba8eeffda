"""Work out where a model's calls go, and which credentials may go with them."""

import dataclasses
import re
from collections.abc import Mapping

from ...errors import EvalkitError
from ..utils import secrets
from ._client import Endpoint
from ._hosts import GOOGLE, HOSTS

_URL = re.compile(r"https?://(\[[\w:.]+\]|[^\s/:@\\]+)(:\d{1,5})?([/?]|$)")


def resolve(given: Endpoint, label: str) -> Endpoint:
    """Fill in what the arguments left open, from the environment and then from `.env`."""
    host, environment = HOSTS[given.provider], secrets.environment()
    url, environment_url = _urls(given, environment)
    secrets.remember_named(url)
    if url and not _URL.match(url):
        raise EvalkitError(f"The base URL of {label} must look like http://host:port/path, with no login.")
    trusted = not given.url or host.owns(given.url, environment_url)
    found = environment if trusted else {}
    key = next(filter(None, map(found.get, host.key_variables)), None) if given.api_key is None else given.api_key
    endpoint = dataclasses.replace(given, url=url, api_key=key and key.strip(), trusted=trusted)
    if not re.fullmatch(r"[!-~]*", endpoint.api_key or ""):
        raise EvalkitError(f"The key for {label} holds a space, a curly quote or the like. Copy it again.")
    if given.provider == "openai":
        endpoint.project = given.project or found.get("OPENAI_PROJECT_ID")
        endpoint.organization = found.get("OPENAI_ORG_ID")
    if given.provider == "vertex" and not endpoint.api_key and (trusted or given.credentials or given.project):
        endpoint.project = given.project or environment.get("GOOGLE_CLOUD_PROJECT")
        endpoint.location = given.location or environment.get("GOOGLE_CLOUD_LOCATION", "global")
        if not endpoint.project:
            from ._gemini import project_of

            endpoint.project = project_of(given.credentials)
    return endpoint


def _urls(given: Endpoint, environment: Mapping[str, str]) -> tuple[str | None, str | None]:
    """Return the base URL to call, and the one that the environment names."""
    host = HOSTS[given.provider]
    named = environment.get(host.url_variable)
    if given.provider in ("openai", *GOOGLE):  # their SDKs know the address, and take a given one as it is
        return given.url or named, named
    if named and given.provider == "ollama" and "://" not in named:
        named = f"http://{named}" if ":" in named else f"http://{named}:11434"
    if given.url:
        return host.with_path(given.url) if _URL.fullmatch(given.url) else given.url, named
    if named:
        return host.with_path(named), named
    return None if given.provider == "azure" else host.url, None


def require_access(endpoint: Endpoint, label: str) -> None:
    """Refuse an endpoint that lacks its address or key. Another server than the provider's may need no key."""
    host = HOSTS[endpoint.provider]
    if endpoint.provider == "azure" and not endpoint.url:
        wanted = f"{host.url_variable}, or base_url="
    elif endpoint.provider == "vertex" and endpoint.location and not endpoint.project:
        wanted = "GOOGLE_CLOUD_PROJECT, or Google credentials that name a project"
    elif endpoint.api_key or endpoint.provider in ("vertex", "ollama"):
        return
    elif not endpoint.url or host.owns(endpoint.url, None):
        wanted = " or ".join(host.key_variables)
    elif endpoint.provider == "gemini" and endpoint.api_key is None:
        raise EvalkitError(
            f'{label} needs api_key=, or api_key="" for a server with no key. '
            f"{' or '.join(host.key_variables)} goes only to Google, or to the URL in {host.url_variable}."
        )
    else:
        return
    raise EvalkitError(f"{label} needs {wanted}. Set it in the environment or in a .env file.")
