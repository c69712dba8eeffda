"""The hosts that serve models: where each is, and which variables hold its key and its address."""

import re
from dataclasses import dataclass
from urllib.parse import urlsplit


@dataclass(frozen=True)
class Host:
    url: str
    key_variables: tuple[str, ...]
    url_variable: str = ""
    other_names: str = ""  # a pattern for the provider's further host names, such as those of its regions

    def owns(self, url: str, environment_url: str | None) -> bool:
        """Tell whether a key from the environment may go to this URL."""
        if _origin(url) in (_origin(self.url), _origin(environment_url or "")):
            return True
        return bool(self.other_names and re.fullmatch(f"https://({self.other_names})", _origin(url)))

    def with_path(self, url: str) -> str:
        """Add the API's path to an address as the host's own tools take it, unless it ends in a version already."""
        url = url.rstrip("/")
        return url if re.search(r"/v\d+$", url) else url + urlsplit(self.url).path


def _origin(url: str) -> str:
    return re.split(r"(?<![:/])[/?#]", url, maxsplit=1)[0].lower()


HOSTS = {
    "openai": Host("https://api.openai.com/v1", ("OPENAI_API_KEY",), "OPENAI_BASE_URL", r"\w+\.api\.openai\.com"),
    "gemini": Host(
        "https://generativelanguage.googleapis.com", ("GOOGLE_API_KEY", "GEMINI_API_KEY"), "GOOGLE_GEMINI_BASE_URL"
    ),
    "vertex": Host(
        "https://aiplatform.googleapis.com",
        (),
        "GOOGLE_VERTEX_BASE_URL",
        r"([\w-]+-aiplatform|aiplatform\.\w+\.rep)\.googleapis\.com",
    ),
    "anthropic": Host("https://api.anthropic.com/v1", ("ANTHROPIC_API_KEY",), "ANTHROPIC_BASE_URL"),
    "azure": Host(
        "/openai/v1",  # each resource has a host name of its own
        ("AZURE_OPENAI_API_KEY",),
        "AZURE_OPENAI_ENDPOINT",
        r"[\w-]+\.(openai|cognitiveservices|services\.ai)\.azure\.com",
    ),
    "ollama": Host("http://localhost:11434/v1", ("OLLAMA_API_KEY",), "OLLAMA_HOST", r"ollama\.com"),
    "openrouter": Host("https://openrouter.ai/api/v1", ("OPENROUTER_API_KEY",), "OPENROUTER_BASE_URL"),
    "groq": Host("https://api.groq.com/openai/v1", ("GROQ_API_KEY",), "GROQ_BASE_URL"),
    # Only promptfoo configs name these. A Model reaches them as openai:NAME with base_url=.
    "cerebras": Host("https://api.cerebras.ai/v1", ("CEREBRAS_API_KEY",)),
    "deepseek": Host("https://api.deepseek.com/v1", ("DEEPSEEK_API_KEY",)),
    "fireworks": Host("https://api.fireworks.ai/inference/v1", ("FIREWORKS_API_KEY",)),
    "mistral": Host("https://api.mistral.ai/v1", ("MISTRAL_API_KEY",)),
    "perplexity": Host("https://api.perplexity.ai", ("PERPLEXITY_API_KEY",)),
    "togetherai": Host("https://api.together.xyz/v1", ("TOGETHER_API_KEY",)),
    "xai": Host("https://api.x.ai/v1", ("XAI_API_KEY",)),
}
PREFIXES = [name for name, host in HOSTS.items() if host.url_variable]
GOOGLE = ("gemini", "vertex")
