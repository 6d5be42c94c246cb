"""The variables that lead a child process to Relive."""

from collections.abc import Mapping
from urllib.parse import urlsplit

from relive.capture.offline import AWS_KEYS
from relive.capture.tracing import STAND_IN_KEY
from relive.connect.proxy.providers import API_BASE, OWN_URLS, USUAL_URLS, VERTEX, takes_api_base

_NEEDED_KEYS = ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY", *AWS_KEYS)
# A client chooses its way to sign in by which of these is set.
_OTHER_KEYS = (
    "AZURE_OPENAI_API_KEY",
    "AZURE_OPENAI_AD_TOKEN",
    "AZURE_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "GOOGLE_API_KEY",
    "GOOGLE_GENERATIVE_AI_API_KEY",
    "AWS_SESSION_TOKEN",
    "AWS_BEARER_TOKEN_BEDROCK",
)


def base_urls(url: str) -> dict[str, str]:
    """The variables that lead the providers' SDKs to a server that stands in for them all."""
    return {name: url + urlsplit(usual).path for name, usual in USUAL_URLS.items()}


def for_recorded_model(url: str, env: Mapping[str, str]) -> dict[str, str]:
    """Clients want a key, and one that ignores the base URL must not reach the real model."""
    keys = [*_NEEDED_KEYS, *filter(env.get, _OTHER_KEYS)]
    keys += ["AZURE_OPENAI_API_KEY"] if env.get("AZURE_OPENAI_ENDPOINT") else []
    return {
        **{name: each for name, each in base_urls(url).items() if name != API_BASE or takes_api_base(env)},
        # Google's SDK takes any other base URL for the whole address of the model.
        VERTEX: f"{url}/aiplatform.googleapis.com",
        **dict.fromkeys(filter(env.get, OWN_URLS), url),
        **dict.fromkeys(keys, STAND_IN_KEY),
    }


def no_proxy(url: str, env: Mapping[str, str]) -> dict[str, str]:
    """Most clients would send even a request for loopback to the proxy."""
    ours = ["127.0.0.1", "localhost", urlsplit(url).hostname or ""]
    variables = {}
    for name, other in (("no_proxy", "NO_PROXY"), ("NO_PROXY", "no_proxy")):
        listed = env.get(name) or env.get(other) or ""
        hosts = dict.fromkeys(filter(None, [*listed.split(","), *ours]))
        variables[name] = listed if listed.strip() == "*" else ",".join(hosts)
    return variables
