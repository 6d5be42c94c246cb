"""A message's content: text, or parts in the spelling of OpenAI's chat API."""

from typing import Any

TEXT_PARTS = ("text", "input_text", "output_text", "refusal")


def kind_of(part: Any) -> str:
    kind = part.get("type") if isinstance(part, dict) else None
    return kind if isinstance(kind, str) else ""


def has_attachment(content: Any) -> bool:
    """Most APIs take only text from a tool, so agents send its picture in the user's name."""
    return type(content) is list and any(kind_of(part) not in TEXT_PARTS for part in content)


def plain_content(content: Any) -> Any:
    """Parts that are all text become one text. Other parts take the chat spelling, if there is one."""
    if not isinstance(content, list) or not all(map(kind_of, content)):
        return content
    parts = [_chat_part(part) for part in content]
    if all(part["type"] == "text" and isinstance(part["text"], str) for part in parts):
        return "".join(part["text"] for part in parts)
    return parts


def text_in_parts(content: Any) -> str | None:
    """The text of a list of text parts, in Bedrock's spelling too."""
    texts = []
    for part in content if type(content) is list else ():
        match part:
            case {"text": str(text)} if len(part) == 1 or part.get("type") == "text":
                texts.append(text)
            case _:
                return None
    return "".join(texts) if texts else None


def _chat_part(part: dict[str, Any]) -> dict[str, Any]:
    kind, source = part["type"], part.get("source")
    if kind in TEXT_PARTS:
        return {"type": "text", "text": part.get("text", part.get("refusal"))}
    if kind == "input_image" and part.get("image_url"):
        return {"type": "image_url", "image_url": {"url": part["image_url"]}}
    if kind == "image" and kind_of(source) in ("base64", "url") and isinstance(source, dict):
        url = source.get("url") or f"data:{source.get('media_type')};base64,{source.get('data')}"
        return {"type": "image_url", "image_url": {"url": url}}
    return part
