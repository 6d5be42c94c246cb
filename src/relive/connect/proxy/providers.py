"""The providers that an environment names, and which of them a request is for.

Each has a path of its own below Relive's URL, `/VARIABLE/HOST`, so that no key goes to another. Its own path
follows, since clients act on how a base URL ends.
"""

import re
from collections.abc import Mapping
from http import HTTPStatus
from importlib.util import find_spec
from urllib.parse import SplitResult, urlsplit

from msgspec import Struct

from relive.capture.offline import has_aws_credentials
from relive.capture.tracing import STAND_IN_KEY
from relive.connect.listener import HttpError
from relive.connect.proxy.signing import AwsSigner, signed_region
from relive.data.dotenv import dotenv_variables
from relive.data.urls import is_web_address

OPENAI, API_BASE, ANTHROPIC = "OPENAI_BASE_URL", "OPENAI_API_BASE", "ANTHROPIC_BASE_URL"
VERTEX, BEDROCK = "GOOGLE_VERTEX_BASE_URL", "AWS_ENDPOINT_URL_BEDROCK_RUNTIME"
USUAL_URLS = {
    OPENAI: "https://api.openai.com/v1",
    API_BASE: "https://api.openai.com/v1",
    ANTHROPIC: "https://api.anthropic.com",
    "GOOGLE_GEMINI_BASE_URL": "https://generativelanguage.googleapis.com",
    VERTEX: "https://aiplatform.googleapis.com",
    BEDROCK: "https://bedrock-runtime.amazonaws.com",
    "ANTHROPIC_VERTEX_BASE_URL": "https://aiplatform.googleapis.com/v1",
    "ANTHROPIC_BEDROCK_BASE_URL": "https://bedrock-runtime.amazonaws.com",
}
# Azure has no usual host, and LiteLLM and LangChain read the others only if they are set.
OWN_URLS = (
    "AZURE_OPENAI_ENDPOINT",
    "AZURE_API_BASE",
    "GEMINI_API_BASE",
    "ANTHROPIC_API_BASE",
    "ANTHROPIC_API_URL",
)
# What a client reads if the variable is not set.
_NEXT_READ = {OPENAI: API_BASE, API_BASE: OPENAI, BEDROCK: "AWS_ENDPOINT_URL"}
_ANTHROPICS = (ANTHROPIC, "ANTHROPIC_API_BASE", "ANTHROPIC_API_URL")
# For a request with no prefix: what its path, or else the name of a header, says of its provider.
_SIGNS = {
    BEDROCK: r"^/model/",
    "ANTHROPIC_VERTEX_BASE_URL": r"^\S*/publishers/anthropic/",
    VERTEX: r"^\S*/publishers/|^\S*/projects/\S+/locations/",
    "AZURE_OPENAI_ENDPOINT": r"^/openai/",
    ANTHROPIC: r"^(/v1)*/messages| anthropic-version ",
    "GOOGLE_GEMINI_BASE_URL": r"^\S*[gG]enerateContent| x-goog-api-key ",
    OPENAI: "",
}


class Target(Struct):
    """Where one request goes. `origin` may have a user and a password."""

    origin: str
    path: str
    prefix: str = ""
    """The part of the request's own path that stands for `origin`."""
    signer: AwsSigner | None = None

    @property
    def host(self) -> str:
        return urlsplit(self.origin).netloc.rpartition("@")[2]


class Provider(Struct):
    variable: str
    url: SplitResult
    is_usual: bool

    @property
    def prefix(self) -> str:
        return f"/{self.variable.lower()}/{self.url.hostname}"


class Providers:
    def __init__(self, env: Mapping[str, str]) -> None:
        self._env, self._signer = env, AwsSigner(env)
        # A program that loads this file leaves a variable as Relive has set it.
        named = _dotenv_urls() | {name: value for name, value in env.items() if value}
        self._all: dict[str, Provider] = {}
        for name in (*USUAL_URLS, *OWN_URLS):
            own = named.get(name) or named.get(_NEXT_READ.get(name, name))
            url = own or USUAL_URLS.get(name)
            if url and is_web_address(url) and self._can_forward(name, bool(own)):
                self._all[name] = Provider(name, urlsplit(url), not own)

    def _can_forward(self, variable: str, is_named: bool) -> bool:
        env = self._env
        if variable == VERTEX:
            # With a base URL, Google's SDK no longer looks the project up.
            return is_named or bool(env.get("GOOGLE_CLOUD_PROJECT"))
        if variable == API_BASE:
            return takes_api_base({**_dotenv_urls(), **env})
        if "BEDROCK" not in variable:
            return True
        if env.get("AWS_BEARER_TOKEN_BEDROCK"):
            return is_named or bool(self._aws_region())
        return (is_named or has_aws_credentials(env)) and find_spec("botocore") is not None

    def _aws_region(self) -> str | None:
        return self._env.get("AWS_REGION") or self._env.get("AWS_DEFAULT_REGION")

    def base_urls(self, url: str) -> dict[str, str]:
        """The variables that lead a program to its providers by way of `url`."""
        return {
            name: url + each.prefix + each.url._replace(scheme="", netloc="").geturl()
            for name, each in self._all.items()
        }

    def target(self, path: str, headers: Mapping[str, str]) -> Target:
        """`path` is the part below Relive's URL. Raises HttpError if it names no provider."""
        for provider in self._all.values():
            if f"{path}/".startswith(f"{provider.prefix}/"):
                return self._target(provider, path.removeprefix(provider.prefix), headers, provider.prefix)
        signs = " ".join([path, *headers, ""])
        name = next(name for name, sign in _SIGNS.items() if re.search(sign, signs))
        if name not in self._all or not self._is_meant(self._all[name], headers):
            raise HttpError(HTTPStatus.NOT_FOUND, f"the provider is not known; set {name} where Relive runs")
        version = urlsplit(USUAL_URLS.get(name, "")).path
        own_path = self._all[name].url.path.rstrip("/") + path.removeprefix(version)
        return self._target(self._all[name], own_path, headers, "")

    def _is_meant(self, provider: Provider, headers: Mapping[str, str]) -> bool:
        """Many providers speak these two APIs, so only the key shows that the usual one is meant."""
        if not provider.is_usual or provider.variable not in (OPENAI, ANTHROPIC):
            return True
        key = self._env.get(provider.variable.replace("BASE_URL", "API_KEY"))
        return bool(key) and any(value in (key, f"Bearer {key}") for value in headers.values())

    def _target(self, provider: Provider, path: str, headers: Mapping[str, str], prefix: str) -> Target:
        host, is_bedrock = provider.url.netloc, "BEDROCK" in provider.variable
        if provider.variable in _ANTHROPICS:
            # Anthropic's SDKs add the version to a base URL, and the AI SDK takes it to be there.
            base = re.sub(r"(/v1)?(/messages)?/*$", "", provider.url.path)
            path = base + re.sub(r"^(/+v1\b)*/+", "/v1/", path.removeprefix(base))
        elif provider.is_usual and is_bedrock:
            host = f"bedrock-runtime.{signed_region(headers) or self._aws_region()}.amazonaws.com"
        elif provider.is_usual and "VERTEX" in provider.variable:
            host = _vertex_host(path)
        signer = self._signer if is_bedrock and signed_region(headers) else None
        return Target(f"{provider.url.scheme}://{host}", path or "/", prefix, signer)


def takes_api_base(env: Mapping[str, str]) -> bool:
    """LangChain's client for Azure reads that variable too, and refuses it beside an endpoint."""
    of_azure = (name for name in env if name.startswith(("AZURE_OPENAI_", "OPENAI_API_VERSION")))
    return bool(env.get(API_BASE)) or all(env[name] == STAND_IN_KEY for name in of_azure)


def _vertex_host(path: str) -> str:
    region = found[1] if (found := re.search(r"/locations/([a-z0-9-]+)", path)) else "global"
    if region in ("us", "eu"):
        return f"aiplatform.{region}.rep.googleapis.com"
    return "aiplatform.googleapis.com" if region == "global" else f"{region}-aiplatform.googleapis.com"


def _dotenv_urls() -> dict[str, str]:
    # What a `$` stands for is up to the program that loads the file.
    return {name: value for name, value in dotenv_variables() if re.fullmatch(r"https?://[^\s$]+", value)}
