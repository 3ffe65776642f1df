"""Describes Amazon Bedrock's Converse API. A block of a message is an object whose one key says what it is."""

import re
from typing import Any
from urllib.parse import quote, unquote

from msgspec.structs import replace

from sealcase.recording.calls import Request
from sealcase.recording.loose_json import Object, at, count_of, object_of, objects_of, text_of
from sealcase.recording.providers.conversation import Answer, Message, ToolResult, tool_call
from sealcase.recording.providers.dialect import Dialect, role_of

_MODEL = re.compile(r"(?<=/model/).+(?=/(?:converse|invoke)[\w-]*\Z)")
_CONFIG = "inferenceConfig"
_INPUT_TOKENS = ("inputTokens", "cacheReadInputTokens", "cacheWriteInputTokens")


class Converse(Dialect):
    """Reads and changes calls to Converse."""

    api = "bedrock-converse"
    endpoints = ("/converse", "/converse-stream")
    history = "messages"
    sampling = {
        "temperature": (_CONFIG, "temperature"),
        "top_p": (_CONFIG, "topP"),
        "max_tokens": (_CONFIG, "maxTokens"),
        "stop": (_CONFIG, "stopSequences"),
    }
    stop_reasons = {"guardrail_intervened": "filter", "content_filtered": "filter"}

    def message(self, item: Object) -> Message:
        blocks = objects_of(item.get("content"))
        calls = [tool_call(use.get("name"), use.get("input"), use.get("toolUseId")) for use in _of(blocks, "toolUse")]
        results = [
            ToolResult(_text(each.get("content")), text_of(each.get("toolUseId")), error=each.get("status") == "error")
            for each in _of(blocks, "toolResult")
        ]
        thoughts = [text_of(at(thought, "reasoningText", "text")) for thought in _of(blocks, "reasoningContent")]
        text = _text(blocks)
        return Message(
            role="tool" if results and not text else role_of(item),
            text=text,
            reasoning="\n".join(thoughts),
            tool_calls=tuple(calls),
            tool_results=tuple(results),
        )

    def answer(self, reply: Object) -> Answer:
        return Answer(
            message=self.message({"role": "assistant", "content": at(reply, "output", "message", "content")}),
            stop_reason=text_of(reply.get("stopReason")),
            input_tokens=count_of(*(at(reply, "usage", name) for name in _INPUT_TOKENS)),
            output_tokens=count_of(at(reply, "usage", "outputTokens")),
        )

    def streamed_answer(self, events: list[Object], body: bytes) -> Answer:
        blocks: dict[str, Object] = {}
        reply: Object = {}
        for event in events:
            reply |= object_of(event.get("messageStop")) | object_of(event.get("metadata"))
            change = object_of(event.get("contentBlockStart") or event.get("contentBlockDelta"))
            if change:
                block = blocks.setdefault(text_of(change.get("contentBlockIndex")), object_of(change.get("start")))
                _extend(block, object_of(change.get("delta")))
        answer = self.answer({**reply, "output": {"message": {"content": list(blocks.values())}}})
        return replace(answer, finished="stopReason" in reply)

    def system(self, body: Object) -> str:
        return _text(body.get("system"))

    def set_system(self, body: Object, text: str) -> None:
        body["system"] = [{"text": text}]

    def set_text(self, item: Object, text: str) -> bool:
        blocks = objects_of(item.get("content"))
        results = _of(blocks, "toolResult")
        if results:
            results[0]["content"] = [{"text": text}]
            return len(results) == 1
        # Signed reasoning stays first.
        thoughts = [block for block in blocks if "reasoningContent" in block]
        others = [block for block in blocks if block.keys().isdisjoint(["text", "reasoningContent"])]
        item["content"] = [*thoughts, {"text": text}, *others]
        return True

    def tools(self, body: Object) -> list[Object]:
        return _of(objects_of(at(body, "toolConfig", "tools")), "toolSpec")

    def wants_stream(self, request: Request) -> bool:
        return request.path.endswith(("/converse-stream", "/invoke-with-response-stream"))

    def model(self, request: Request) -> str:
        found = _MODEL.search(request.path)
        return unquote(found[0]) if found else ""

    def set_model(self, target: str, body: Object, model: str) -> str:
        return _MODEL.sub(quote(model, safe=""), target)


def _of(blocks: list[Object], kind: str) -> list[Object]:
    return objects_of([block.get(kind) for block in blocks])


def _text(blocks: Any) -> str:
    """Gives the text of blocks. An image or a document stands as its kind in brackets."""
    lines = []
    for block in objects_of(blocks):
        for kind, value in block.items():
            if kind in ("text", "json"):
                lines.append(text_of(value))
            elif kind not in ("toolUse", "toolResult", "reasoningContent", "cachePoint"):
                lines.append(f"[{kind}]")
    return "\n".join(lines)


def _extend(block: Object, delta: Object) -> None:
    """Adds a stream's fragment to its block."""
    if "text" in delta:
        block["text"] = text_of(block.get("text")) + text_of(delta["text"])
    elif "toolUse" in delta:
        use = block["toolUse"] = object_of(block.get("toolUse"))
        use["input"] = text_of(use.get("input")) + text_of(at(delta, "toolUse", "input"))
    elif "reasoningContent" in delta:
        earlier = text_of(at(block, "reasoningContent", "reasoningText", "text"))
        block["reasoningContent"] = {
            "reasoningText": {"text": earlier + text_of(at(delta, "reasoningContent", "text"))}
        }
