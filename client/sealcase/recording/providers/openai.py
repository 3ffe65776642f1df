"""Describes OpenAI, the servers that copy it, and its two APIs: Chat Completions and Responses."""

from typing import Any

from msgspec.structs import replace

from sealcase.recording.loose_json import Object, at, count_of, object_of, objects_of, text_of
from sealcase.recording.providers.conversation import Answer, Message, ToolResult, tool_call
from sealcase.recording.providers.dialect import Dialect, content_text, role_of, set_content, top_level
from sealcase.recording.providers.provider import Provider

_FINAL_EVENTS = ("response.completed", "response.incomplete", "response.failed")
_DELTA_EVENTS = {"response.output_text.delta": "content", "response.function_call_arguments.delta": "arguments"}


class Chat(Dialect):
    """Reads and changes calls to Chat Completions."""

    api = "openai-chat"
    endpoints = ("/chat/completions",)
    history = "messages"
    sampling = top_level(
        "temperature top_p top_k max_tokens seed stop presence_penalty frequency_penalty reasoning_effort"
    )
    stop_reasons = {
        "stop": "end",
        "length": "length",
        "tool_calls": "tool_calls",
        "function_call": "tool_calls",
        "content_filter": "filter",
    }

    def message(self, item: Object) -> Message:
        role = role_of(item)
        text = content_text(item.get("content")) or text_of(item.get("refusal"))
        if role == "tool":
            result = ToolResult(text, text_of(item.get("tool_call_id")), text_of(item.get("name")))
            return Message(role=role, tool_results=(result,))
        calls = []
        for call in objects_of(item.get("tool_calls")):
            function = _function_of(call)
            arguments = function.get("arguments", function.get("input"))
            calls.append(tool_call(function.get("name"), arguments, call.get("id")))
        reasoning = text_of(item.get("reasoning_content") or item.get("reasoning"))
        return Message(role=role, text=text, reasoning=reasoning, tool_calls=tuple(calls))

    def answer(self, reply: Object) -> Answer:
        choice = next(iter(objects_of(reply.get("choices"))), {})
        return Answer(
            message=self.message({**object_of(choice.get("message")), "role": "assistant"}),
            model=text_of(reply.get("model")),
            stop_reason=text_of(choice.get("finish_reason")),
            input_tokens=count_of(at(reply, "usage", "prompt_tokens")),
            output_tokens=count_of(at(reply, "usage", "completion_tokens")),
            cached_tokens=count_of(at(reply, "usage", "prompt_tokens_details", "cached_tokens")),
        )

    def streamed_answer(self, events: list[Object], body: bytes) -> Answer:
        reply: Object = {}
        deltas = []
        stop = None
        for event in events:
            reply.update({name: event[name] for name in ("model", "usage") if event.get(name)})
            for choice in objects_of(event.get("choices")):
                # Of several choices only the first is read, as in a whole reply.
                if not choice.get("index"):
                    deltas.append(object_of(choice.get("delta")))
                    stop = choice.get("finish_reason") or stop
        reply["choices"] = [{"message": _joined_deltas(deltas), "finish_reason": stop}]
        return replace(self.answer(reply), finished=body.rstrip().endswith(b"[DONE]"))

    def set_system(self, body: Object, text: str) -> None:
        messages = body.get("messages")
        if isinstance(messages, list) and not _set_system_message(messages, text):
            messages.insert(0, {"role": "system", "content": text})

    def tools(self, body: Object) -> list[Object]:
        return [_function_of(tool) for tool in objects_of(body.get("tools"))]

    def sampling_path(self, name: str, body: Object) -> tuple[str, ...]:
        if name == "max_tokens" and "max_completion_tokens" in body:
            return ("max_completion_tokens",)
        return (name,)


class Responses(Dialect):
    """Reads and changes calls to the Responses API."""

    api = "openai-responses"
    endpoints = ("/responses",)
    history = "input"
    sampling = top_level("temperature top_p") | {
        "max_tokens": ("max_output_tokens",),
        "reasoning_effort": ("reasoning", "effort"),
    }
    stop_reasons = {"completed": "end", "max_output_tokens": "length", "content_filter": "filter"}

    def message(self, item: Object) -> Message:
        kind = text_of(item.get("type"))
        call_id = item.get("call_id") or item.get("id")
        if kind.endswith("_call_output"):
            return Message(role="tool", tool_results=(ToolResult(content_text(item.get("output")), text_of(call_id)),))
        if kind.endswith("_call"):
            arguments = next((item[key] for key in ("arguments", "input", "action", "operation") if key in item), None)
            call = tool_call(item.get("name") or kind.removesuffix("_call"), arguments, call_id)
            return Message(role="assistant", tool_calls=(call,))
        if kind == "reasoning":
            return Message(role="assistant", reasoning=content_text(item.get("summary") or item.get("content")))
        return Message(role=role_of(item), text=content_text(item.get("content", f"[{kind}]")))

    def answer(self, reply: Object) -> Answer:
        items = [self.message(item) for item in objects_of(reply.get("output"))]
        return Answer(
            message=Message(
                role="assistant",
                text="\n".join(item.text for item in items if item.text),
                reasoning="\n".join(item.reasoning for item in items if item.reasoning),
                tool_calls=tuple(call for item in items for call in item.tool_calls),
            ),
            model=text_of(reply.get("model")),
            stop_reason=text_of(at(reply, "incomplete_details", "reason") or reply.get("status")),
            input_tokens=count_of(at(reply, "usage", "input_tokens")),
            output_tokens=count_of(at(reply, "usage", "output_tokens")),
            cached_tokens=count_of(at(reply, "usage", "input_tokens_details", "cached_tokens")),
            error=text_of(at(reply, "error", "message")),
        )

    def streamed_answer(self, events: list[Object], body: bytes) -> Answer:
        reply: Object = {}
        items: dict[str, Object] = {}
        for event in events:
            kind = text_of(event.get("type"))
            index = text_of(event.get("output_index"))
            reply = object_of(event.get("response")) or reply
            if kind.startswith("response.output_item."):
                items[index] = object_of(event.get("item"))
            elif kind in _DELTA_EVENTS:
                item = items.setdefault(index, {})
                key = _DELTA_EVENTS[kind]
                item[key] = content_text(item.get(key)) + text_of(event.get("delta"))
        # The final event repeats the whole output. The pieces count only where it is missing.
        answer = self.answer({**reply, "output": reply.get("output") or list(items.values())})
        if any(event.get("type") in _FINAL_EVENTS for event in events):
            return answer
        return replace(answer, finished=False, stop_reason="")

    def system(self, body: Object) -> str:
        return content_text(body.get("instructions"))

    def set_system(self, body: Object, text: str) -> None:
        if body.get("instructions") or not _set_system_message(body.get("input"), text):
            body["instructions"] = text

    def set_text(self, item: Object, text: str) -> bool:
        if text_of(item.get("type")).endswith("_call_output"):
            item["output"] = text
            return True
        if "role" not in item:
            return False
        set_content(item, text, "output_text" if item["role"] == "assistant" else "input_text")
        return True


class OpenAI(Provider):
    """Describes OpenAI, and stands for any server that no other provider claims."""

    name = "openai"
    address = "https://api.openai.com"
    hosts = ("api.openai.com", "*.api.openai.com")
    version = "/v1"
    base_variables = ("OPENAI_BASE_URL", "OPENAI_API_BASE")
    key_variables = ("OPENAI_API_KEY",)
    dialects = (Chat(), Responses())
    client_class = ("openai._base_client", "BaseClient")
    key_headers = ("authorization",)
    kept_request_headers = ("openai-beta",)
    kept_reply_headers = ("openai-model", "openai-version", "openai-poll-after-ms")
    opaque_keys = ("encrypted_content", "embedding", "b64_json")
    binary_holders = ("=reasoning.encrypted",)
    copied_endpoints = ("/chat/completions", "/responses", "/embeddings")

    def error_body(self, status: int, message: str) -> Object:
        kind = "invalid_request_error" if status == 400 else "api_error"
        return {"error": {"message": message, "type": kind, "param": None, "code": "sealcase"}}

    def serves(self, host: str, path: str) -> bool:
        return True

    def infer_call(self, body: Object, reply: Object, stream_start: str) -> tuple[str, Object] | None:
        if "messages" in body:
            return "/v1/chat/completions", body
        if "input" not in body:
            return None
        if reply.get("object") == "list":
            return "/v1/embeddings", body
        return "/v1/responses", body


def _function_of(tool: Object) -> Object:
    return object_of(tool.get("function") or tool.get("custom"))


def _joined_deltas(deltas: list[Object]) -> Object:
    """Puts a streamed chat message together."""
    message: Object = {}
    for name in ("content", "refusal", "reasoning_content", "reasoning"):
        message[name] = "".join(text_of(delta.get(name)) for delta in deltas)
    calls: dict[str, Object] = {}
    for delta in deltas:
        for piece in objects_of(delta.get("tool_calls")):
            index = text_of(piece.get("index", piece.get("id")))
            call = calls.setdefault(index, {"id": piece.get("id"), "function": {"name": "", "arguments": ""}})
            for name in ("name", "arguments"):
                call["function"][name] += text_of(at(piece, "function", name))
    message["tool_calls"] = list(calls.values())
    return message


def _set_system_message(messages: Any, text: str) -> bool:
    """Replaces the opening system messages with one that holds `text`. Returns False if there is none."""
    count = 0
    for message in objects_of(messages):
        if message.get("role") not in ("system", "developer"):
            break
        count += 1
    if count:
        messages[:count] = [{"role": messages[0]["role"], "content": text}]
    return count > 0
