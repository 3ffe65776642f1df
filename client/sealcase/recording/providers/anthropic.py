"""Describes Anthropic and its Messages API."""

import re
from urllib.parse import quote

from msgspec.structs import replace

from sealcase.recording.calls import Request
from sealcase.recording.loose_json import Object, at, count_of, object_of, objects_of, text_of
from sealcase.recording.providers.conversation import Answer, Message, ToolResult, tool_call
from sealcase.recording.providers.dialect import Dialect, content_text, role_of, top_level
from sealcase.recording.providers.provider import Provider

# Vertex and Bedrock take the same body at paths of their own, which name the model.
_RESOLD = (":rawPredict", ":streamRawPredict", "/invoke", "/invoke-with-response-stream")
_MODEL_IN_PATH = re.compile(r"(?<=/models/)[^/:?]+|(?<=/model/).+(?=/invoke)")
_INPUT_TOKENS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


class Messages(Dialect):
    """Reads and changes calls to the Messages API."""

    api = "anthropic-messages"
    endpoints = ("/v1/messages",)
    history = "messages"
    sampling = top_level("temperature top_p top_k max_tokens") | {
        "stop": ("stop_sequences",),
        "reasoning_effort": ("output_config", "effort"),
    }
    stop_reasons = {
        "end_turn": "end",
        "stop_sequence": "end",
        "max_tokens": "length",
        "model_context_window_exceeded": "length",
        "tool_use": "tool_calls",
        "refusal": "filter",
    }

    def serves(self, path: str) -> bool:
        # A base URL that includes the version leaves only this of the path.
        return path == "/messages" or super().serves(path)

    def reads(self, request: Request) -> bool:
        is_resold = request.path.endswith(_RESOLD) and request.member("anthropic_version") is not None
        return is_resold or super().reads(request)

    def set_model(self, target: str, body: Object, model: str) -> str:
        if "anthropic_version" in body:
            return _MODEL_IN_PATH.sub(quote(model, safe="@"), target)
        return super().set_model(target, body, model)

    def message(self, item: Object) -> Message:
        calls, results, thoughts = [], [], []
        shown_elsewhere = {"thinking", "redacted_thinking"}
        for block in objects_of(item.get("content")):
            kind = text_of(block.get("type"))
            if kind.endswith("tool_use"):
                # A stream leaves `input` empty, and sends the arguments as text.
                arguments = block.get("partial_json") or block.get("input")
                calls.append(tool_call(block.get("name"), arguments, block.get("id")))
                shown_elsewhere.add(kind)
            elif kind.endswith("tool_result"):
                content = content_text(block.get("content"))
                results.append(
                    ToolResult(content, text_of(block.get("tool_use_id")), error=bool(block.get("is_error")))
                )
                shown_elsewhere.add(kind)
            elif kind == "thinking":
                thoughts.append(text_of(block.get("thinking")))
        role = role_of(item)
        text = content_text(item.get("content"), shown_elsewhere)
        # The API sends tool results in the user's name.
        if role == "user" and results and not text:
            role = "tool"
        return Message(
            role=role,
            text=text,
            reasoning="\n".join(thoughts),
            tool_calls=tuple(calls),
            tool_results=tuple(results),
        )

    def answer(self, reply: Object) -> Answer:
        return Answer(
            message=self.message({"role": "assistant", "content": reply.get("content")}),
            model=text_of(reply.get("model")),
            stop_reason=text_of(reply.get("stop_reason")),
            input_tokens=count_of(*(at(reply, "usage", name) for name in _INPUT_TOKENS)),
            output_tokens=count_of(at(reply, "usage", "output_tokens")),
            cached_tokens=count_of(at(reply, "usage", "cache_read_input_tokens")),
            cache_written_tokens=count_of(at(reply, "usage", "cache_creation_input_tokens")),
        )

    def streamed_answer(self, events: list[Object], body: bytes) -> Answer:
        reply: Object = {}
        usage: Object = {}
        blocks: dict[str, Object] = {}
        for event in events:
            kind = event.get("type")
            index = text_of(event.get("index"))
            delta = object_of(event.get("delta"))
            counts = object_of(at(event, "message", "usage") or event.get("usage"))
            usage.update({name: count for name, count in counts.items() if count is not None})
            if kind == "message_start":
                reply = object_of(event.get("message"))
            elif kind == "message_delta":
                reply.update(delta)
            elif kind == "content_block_start":
                blocks[index] = object_of(event.get("content_block"))
            elif kind == "content_block_delta":
                block = blocks.setdefault(index, {"type": "text"})
                for key in delta.keys() & {"text", "thinking", "partial_json"}:
                    block[key] = text_of(block.get(key)) + text_of(delta[key])
        answer = self.answer({**reply, "usage": usage, "content": list(blocks.values())})
        return replace(answer, finished=any(event.get("type") == "message_stop" for event in events))

    def system(self, body: Object) -> str:
        return content_text(body.get("system"))

    def set_system(self, body: Object, text: str) -> None:
        body["system"] = text

    def set_text(self, item: Object, text: str) -> bool:
        results = [block for block in objects_of(item.get("content")) if block.get("type") == "tool_result"]
        if results:
            item = results[0]
        return len(results) <= 1 and super().set_text(item, text)


class Anthropic(Provider):
    """Describes Anthropic."""

    name = "anthropic"
    address = "https://api.anthropic.com"
    hosts = ("api.anthropic.com",)
    base_variables = ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL")
    key_variables = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")
    dialects = (Messages(),)
    client_class = ("anthropic._base_client", "BaseClient")
    key_headers = ("x-api-key", "authorization")
    kept_request_headers = ("anthropic-version", "anthropic-beta")
    kept_reply_headers = ("anthropic-ratelimit-[a-z-]{1,60}",)
    opaque_keys = ("signature", "encrypted_content", "encrypted_index")
    binary_holders = ("=redacted_thinking", "=base64")

    def error_body(self, status: int, message: str) -> Object:
        kind = "invalid_request_error" if status == 400 else "api_error"
        return {"type": "error", "error": {"type": kind, "message": message}}

    def serves(self, host: str, path: str) -> bool:
        return "anthropic" in host or path.startswith("/v1/messages")

    def infer_call(self, body: Object, reply: Object, stream_start: str) -> tuple[str, Object] | None:
        # OpenAI's requests have `messages` too, so only the reply tells them apart.
        is_ours = reply.get("type") in ("message", "error") or "stop_reason" in reply or "message_start" in stream_start
        if "messages" in body and is_ours:
            return "/v1/messages", body
        return None
