"""The settings of a model request: all of it but what is known only to steer delivery."""

import re
from collections.abc import Mapping
from typing import Any

from relive.data.recording import FRAMEWORK_KEY
from relive.redaction.model_requests import without_credentials
from relive.values.names import word_set
from relive.values.plain import Opaque, freeze

MODEL_STATE = "relive.model_state"
"""A key of a framework's request: the fields that the call itself changed, which are no settings."""

COMMON_SETTINGS = word_set(
    "temperature top_p top_k max_tokens seed frequency_penalty presence_penalty stop stop_sequences "
    "verbosity tool_choice parallel_tool_calls reasoning reasoning_effort "
    "openai_reasoning_effort thinking anthropic_thinking"
)
"""All the settings that a framework's request with no `MODEL_STATE` has kept."""

_FRAMEWORKS = ("langchain", "openai-agents", "pydantic-ai")
# They steer transport, storage or billing, or are compared as another part of the request.
_NOT_SETTINGS = word_set(
    "stream stream_options streaming stream_usage include_usage continuous_usage_stats preserve_raw_usage "
    "background transport base_url api_base api_url endpoint endpoint_url extra_query default_query "
    "organization region_name credentials_profile_name tiktoken_model_name http_socket_options "
    "store include response_include service_tier metadata user safety_identifier "
    "cache cache_control cache_instructions cache_messages cache_tool_definitions cache_diagnostics "
    "prompt_cache_key prompt_cache_retention prompt_cache_options prompt_cache_diagnostics "
    "previous_response_id previous_message_id conversation conversation_id container thread "
    f"model model_name model_id tools {MODEL_STATE} {FRAMEWORK_KEY}"
)
_CONNECTION = re.compile(r"(^|_)(timeout|retry|retries|proxy|client)$")
_PROVIDER = re.compile(r"^(openai|anthropic|azure|bedrock|google|groq)_")
# Frameworks pass what is in them on to the provider, beside their own settings.
_PASSED_ON = ("extra_body", "extra_args", "model_kwargs")


def settings_in(request: Mapping[str, Any]) -> dict[str, Any]:
    """The same for a provider's request, a framework's, and a recorded one of either."""
    settings = {}
    for name, value in request.items():
        if not {name, _PROVIDER.sub("", name)} & _NOT_SETTINGS and not _CONNECTION.search(name):
            is_table = name in _PASSED_ON and isinstance(value, Mapping)
            settings[name] = (settings_in(value) or None) if is_table else freeze(value)
    kept = without_credentials(settings)
    return {name: value for name, value in kept.items() if value is not None and type(value) is not Opaque}


def is_known(name: str, request: Mapping[str, Any], source: str) -> bool:
    """Whether a captured request would show this setting, had it been set."""
    if MODEL_STATE in request:
        return name not in request[MODEL_STATE]
    return source not in _FRAMEWORKS or name in COMMON_SETTINGS or name in ("response_format", "prompt")
