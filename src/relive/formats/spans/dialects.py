"""Where each dialect keeps each fact. In every row the first key that a span has wins."""

from relive.data.recording import GENERATION, TOOL


def own(*names: str) -> tuple[str, ...]:
    """Langfuse's attributes, and Gateway's, which differ only in the prefix."""
    return tuple(f"{prefix}.{name}" for name in names for prefix in ("gateway", "langfuse"))


# What a span says of its trace.
SESSION = (
    *own("session.id"),
    "session.id",
    "traceloop.association.properties.session_id",
    "ai.telemetry.metadata.sessionId",
    "langsmith.metadata.session_id",
    "langsmith.metadata.thread_id",
    "langsmith.metadata.conversation_id",
    "gen_ai.conversation.id",
)
USER = (
    *own("user.id"),
    "user.id",
    "enduser.id",
    "traceloop.association.properties.user_id",
    "ai.telemetry.metadata.userId",
    "gen_ai.user",
    "llm.user",
)
ENVIRONMENT = (*own("environment"), "deployment.environment.name", "deployment.environment")
TRACE_NAME = own("trace.name")
TRACE_INPUT = own("trace.input")
TRACE_OUTPUT = own("trace.output")
TRACE_TAGS = (*own("trace.tags", "tags"), "tag.tags", "ai.telemetry.metadata.tags")

# The type: each key with the meaning of its values. A value that is not listed leaves it to the next key.
_SAME = ("tool", "agent", "chain", "retriever", "embedding", "guardrail", "evaluator", "reranker", "event")
_KINDS = {kind: kind.upper() for kind in _SAME} | {"llm": GENERATION, "generation": GENERATION}
_OPERATIONS = {
    **dict.fromkeys(("chat", "text_completion", "completion", "generate_content"), GENERATION),
    **dict.fromkeys(("chat.completions", "chat.streaming_completions", "generate"), GENERATION),
    **dict.fromkeys(("embeddings", "embedding"), "EMBEDDING"),
    **dict.fromkeys(("invoke_agent", "create_agent"), "AGENT"),
    **dict.fromkeys(("invoke_workflow", "chain"), "CHAIN"),
    "retrieval": "RETRIEVER",
    "rerank": "RERANKER",
    "execute_tool": TOOL,
}
_MLFLOW_STEPS = dict.fromkeys(("unknown", "task", "parser", "memory"), "SPAN")
TYPES: dict[str, dict[str, str]] = {
    **dict.fromkeys(own("observation.type"), _KINDS | {"span": "SPAN"}),
    "openinference.span.kind": _KINDS | {"prompt": "SPAN", "decision": "SPAN"},
    "langsmith.span.kind": _KINDS | {"prompt": "SPAN", "parser": "SPAN"},
    "mlflow.spanType": _KINDS | {"chat_model": GENERATION, "workflow": "CHAIN"} | _MLFLOW_STEPS,
    # MLflow passes on those of its own types that have no operation.
    "gen_ai.operation.name": _KINDS | _OPERATIONS,
    "traceloop.span.kind": _KINDS | {"workflow": "CHAIN", "task": "SPAN"},
    "llm.request.type": _OPERATIONS,
}
VERCEL_OPERATION = ("ai.operationId", "operation.name")
VERCEL_TYPES = {"doGenerate": GENERATION, "doStream": GENERATION, "doEmbed": "EMBEDDING", "toolCall": TOOL}
TOOL_MARKS = ("gen_ai.tool.name", "gen_ai.tool.call.id", "ai.toolCall.name", "tool.name")
MODEL_MARKS = ("request_data",)
# Span names that are typed as a call, though only the framework is at work: LlamaIndex building a request,
# and smolagents or BeeAI handing over the reply.
FRAMEWORK_STEPS = ("_prepare_chat_with_tools", "FinalAnswerTool")
# Logfire names a span by its template.
LOGFIRE_GUARDRAIL = "Guardrail {name!r} {triggered=}"
# Set for a span that an export calls plain: its attributes may show a type, but a model's name does not.
EXPORTED_AS_PLAIN = "relive.exported_as_plain"

# Set only on a span that failed, though its status may not say so.
ERROR_TYPE = "error.type"
LEVEL = own("observation.level")
STATUS_MESSAGE = own("observation.status_message")

# Payloads. The exports of Langfuse and LangSmith are read as spans with the keys `input` and `output`.
OWN_INPUT = own("observation.input")
OWN_OUTPUT = own("observation.output")
INPUT = (
    *OWN_INPUT,
    "input",
    "input.value",
    "traceloop.entity.input",
    "gen_ai.input.messages",
    "ai.prompt.messages",
    "ai.prompt",
    "gen_ai.prompt",
    "gcp.vertex.agent.llm_request",
    "request_data",
    "mlflow.spanInputs",
    "mastra.agent_run.input",
)
OUTPUT = (
    *OWN_OUTPUT,
    "output",
    "output.value",
    "traceloop.entity.output",
    "final_result",
    "gen_ai.output.messages",
    "ai.response.text",
    "ai.response.object",
    "ai.result.text",
    "ai.result.object",
    "gen_ai.completion",
    "gcp.vertex.agent.llm_response",
    "response_data",
    "mlflow.spanOutputs",
    "mastra.agent_run.output",
)
# A whole conversation in one attribute.
TRANSCRIPT = ("pydantic_ai.all_messages", "all_messages_events", "events")

TOOL_NAME = ("gen_ai.tool.name", "tool.name", "ai.toolCall.name", "traceloop.entity.name")
TOOL_CALL_ID = ("gen_ai.tool.call.id", "ai.toolCall.id", "tool.id", "tool_call.id")
TOOL_DESCRIPTION = ("gen_ai.tool.description", "tool.description")
TOOL_SCHEMA = ("tool.parameters", "tool.json_schema", "gen_ai.tool.json_schema")
# These hold the arguments as they are. The keys of `INPUT` may hold them in an envelope.
TOOL_ARGUMENTS = (
    *OWN_INPUT,
    "gen_ai.tool.call.arguments",
    "tool_arguments",
    "ai.toolCall.args",
    "ai.toolCall.input",
    "gcp.vertex.agent.tool_call_args",
)
TOOL_ANSWER = (
    *OWN_OUTPUT,
    "gen_ai.tool.call.result",
    "tool_response",
    "ai.toolCall.result",
    "ai.toolCall.output",
    "output.value",
    "gcp.vertex.agent.tool_response",
    *OUTPUT[len(OWN_OUTPUT) :],
)
TOOL_FAILED = ("gateway.tool.is_error", "gen_ai.tool.status", "tool.status")

MODEL = (
    *own("observation.model.name"),
    "gen_ai.response.model",
    "ai.response.model",
    "llm.response.model_name",
    "llm.model_name",
    "gen_ai.request.model",
    "llm.request.model_name",
    "ai.model.id",
    "embedding.model_name",
    "mlflow.llm.model",
)
MODEL_PARAMETERS = (*own("observation.model.parameters"), "llm.invocation_parameters")
REQUEST_SETTINGS = {
    f"gen_ai.request.{name}": name
    for name in (
        "temperature",
        "top_p",
        "top_k",
        "max_tokens",
        "seed",
        "frequency_penalty",
        "presence_penalty",
    )
}
TOOL_DEFINITIONS = ("gen_ai.tool.definitions", "ai.prompt.tools", "mlflow.chat.tools")
REPLY_CALLS = ("ai.response.toolCalls", "ai.result.toolCalls")

USAGE_TABLE = (*own("observation.usage_details"), "mlflow.chat.tokenUsage")
# The names inside such a table.
USAGE_NAMES = {
    **dict.fromkeys(("input_tokens", "prompt_tokens", "promptTokens", "inputTokens"), "input"),
    **dict.fromkeys(("output_tokens", "completion_tokens", "completionTokens", "outputTokens"), "output"),
    **dict.fromkeys(("total_tokens", "totalTokens"), "total"),
}
USAGE = {
    "input": (
        *("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt"),
        *("ai.usage.inputTokens", "ai.usage.promptTokens"),
    ),
    "output": (
        *("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "llm.token_count.completion"),
        *("ai.usage.outputTokens", "ai.usage.completionTokens"),
    ),
    "total": (
        *("gen_ai.usage.total_tokens", "llm.usage.total_tokens", "llm.token_count.total"),
        "ai.usage.totalTokens",
    ),
    "cache_read": (
        *("gen_ai.usage.cache_read.input_tokens", "llm.token_count.prompt_details.cache_read"),
        "ai.usage.cachedInputTokens",
    ),
    "cache_write": (
        *("gen_ai.usage.cache_creation.input_tokens", "gen_ai.usage.cache_write.input_tokens"),
        "llm.token_count.prompt_details.cache_write",
    ),
    "reasoning": (
        *("gen_ai.usage.reasoning.output_tokens", "llm.token_count.completion_details.reasoning"),
        "ai.usage.reasoningTokens",
    ),
}

# Values that are spread over many attributes: the prefix of their keys, and what they make up.
FLATTENED = {
    "llm.input_messages.": "messages",
    "gen_ai.prompt.": "messages",
    "llm.output_messages.": "reply",
    "gen_ai.completion.": "reply",
    "llm.tools.": "tools",
    "llm.request.functions.": "tools",
}
KEYED = {
    **dict.fromkeys(own("trace.metadata."), "trace_metadata"),
    **dict.fromkeys(own("observation.metadata."), "metadata"),
    "langfuse.experiment.": "experiment",
}
TRACE_METADATA = own("trace.metadata")
METADATA = (*own("observation.metadata"), "metadata")

# Events of the older GenAI conventions, each one message.
MESSAGE_EVENTS = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}
REPLY_EVENT = "gen_ai.choice"
# Events whose attributes count as the span's own.
DETAIL_EVENTS = (
    "gen_ai.client.inference.operation.details",
    "gen_ai.content.prompt",
    "gen_ai.content.completion",
)
