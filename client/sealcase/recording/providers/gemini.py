"""Describes Google's Gemini and its generateContent API, whose names come in camel case or in snake case."""

import re
from typing import Any
from urllib.parse import quote, unquote

from msgspec.structs import replace

from sealcase.errors import FormatError
from sealcase.recording.calls import Request
from sealcase.recording.loose_json import Object, at, count_of, object_of, objects_of, text_of
from sealcase.recording.providers.conversation import Answer, Message, ToolResult, tool_call
from sealcase.recording.providers.dialect import Dialect, role_of
from sealcase.recording.providers.provider import Provider

_MODEL = re.compile(r"(?<=/models/)[^/:?]+")
_CONFIG = "generationConfig"


class GenerateContent(Dialect):
    """Reads and changes calls to generateContent."""

    api = "gemini"
    endpoints = (":generateContent", ":streamGenerateContent")
    history = "contents"
    sampling = {
        "temperature": (_CONFIG, "temperature"),
        "top_p": (_CONFIG, "topP"),
        "top_k": (_CONFIG, "topK"),
        "max_tokens": (_CONFIG, "maxOutputTokens"),
        "seed": (_CONFIG, "seed"),
        "stop": (_CONFIG, "stopSequences"),
        "presence_penalty": (_CONFIG, "presencePenalty"),
        "frequency_penalty": (_CONFIG, "frequencyPenalty"),
        "reasoning_effort": (_CONFIG, "thinkingConfig", "thinkingLevel"),
    }
    stop_reasons = {
        "stop": "end",
        "max_tokens": "length",
        **dict.fromkeys(["safety", "recitation", "prohibited_content", "blocklist"], "filter"),
    }

    def message(self, item: Object, separator: str = "\n") -> Message:
        texts, thoughts, calls, results = [], [], [], []
        for part in objects_of(item.get("parts")):
            call = object_of(_get(part, "functionCall"))
            result = _tool_result(part)
            if call:
                calls.append(tool_call(call.get("name"), call.get("args"), call.get("id")))
            elif result:
                content, call_id, name = (text_of(result.get(key)) for key in ("response", "id", "name"))
                results.append(ToolResult(content, call_id, name))
            elif "text" in part and part.get("thought"):
                thoughts.append(text_of(part["text"]))
            elif "text" in part:
                texts.append(text_of(part["text"]))
            else:
                texts.extend(f"[{text_of(key)}]" for key in part if not key.startswith("thought"))
        return Message(
            role="tool" if results and not texts else role_of(item),
            text=separator.join(texts),
            reasoning=separator.join(thoughts),
            tool_calls=tuple(calls),
            tool_results=tuple(results),
        )

    def answer(self, reply: Object) -> Answer:
        return replace(self.streamed_answer([reply], b""), finished=True)

    def streamed_answer(self, events: list[Object], body: bytes) -> Answer:
        parts: list[Object] = []
        usage: Object = {}
        model = stop = None
        for wrapped in events:
            # Code Assist sends each in an envelope.
            event = object_of(wrapped.get("response")) or wrapped
            model = event.get("modelVersion") or model
            usage = object_of(event.get("usageMetadata")) or usage
            stop = at(event, "promptFeedback", "blockReason") or stop
            for candidate in objects_of(event.get("candidates")):
                if not candidate.get("index"):
                    parts += objects_of(at(candidate, "content", "parts"))
                    stop = candidate.get("finishReason") or stop
        return Answer(
            message=self.message({"role": "model", "parts": parts}, separator=""),
            model=text_of(model),
            stop_reason=text_of(stop),
            input_tokens=count_of(usage.get("promptTokenCount")),
            output_tokens=count_of(usage.get("candidatesTokenCount"), usage.get("thoughtsTokenCount")),
            cached_tokens=count_of(usage.get("cachedContentTokenCount")),
            finished=stop is not None,
        )

    def system(self, body: Object) -> str:
        return self.message(object_of(_get(body, "systemInstruction"))).text

    def set_system(self, body: Object, text: str) -> None:
        body[_spelled(body, "systemInstruction")] = {"parts": [{"text": text}]}

    def set_text(self, item: Object, text: str) -> bool:
        parts = objects_of(item.get("parts"))
        results = list(filter(None, map(_tool_result, parts)))
        if len(results) > 1:
            return False
        if results:
            # A result is an object. Where the agent used one key, the new text goes under the same.
            old = object_of(results[0].get("response"))
            key = next(iter(old)) if len(old) == 1 else "output"
            results[0]["response"] = {key: text}
            return True
        # A part that carries a signature stays as it is, so new text beside it would not replace the old.
        if any(part.get("text") and not part.get("thought") and _get(part, "thoughtSignature") for part in parts):
            return False
        kept = [part for part in parts if "text" not in part or part.get("thought") or _get(part, "thoughtSignature")]
        thoughts = sum(1 for part in kept if part.get("thought"))
        item["parts"] = [*kept[:thoughts], {"text": text}, *kept[thoughts:]]
        return True

    def tools(self, body: Object) -> list[Object]:
        groups = objects_of(body.get("tools"))
        return [tool for group in groups for tool in objects_of(_get(group, "functionDeclarations"))]

    def sampling_path(self, name: str, body: Object) -> tuple[str, ...]:
        path = []
        for key in self.sampling[name]:
            path.append(_spelled(body, key))
            body = object_of(body.get(path[-1]))
        return tuple(path)

    def wants_stream(self, request: Request) -> bool:
        return "alt=sse" in request.target

    def model(self, request: Request) -> str:
        found = _MODEL.search(request.path)
        if found and request.method == "POST":
            return unquote(found[0])
        return ""

    def set_model(self, target: str, body: Object, model: str) -> str:
        if not _MODEL.search(target):
            return super().set_model(target, body, model)
        return _MODEL.sub(_in_path(model), target, count=1)


class Gemini(Provider):
    """Describes the Gemini API."""

    name = "gemini"
    address = "https://generativelanguage.googleapis.com"
    hosts = ("generativelanguage.googleapis.com",)
    base_variables = ("GOOGLE_GEMINI_BASE_URL",)
    # Gemini CLI takes that variable for another way of logging in.
    may_preset_base = False
    key_variables = ("GEMINI_API_KEY", "GOOGLE_API_KEY")
    dialects = (GenerateContent(),)
    client_class = ("google.genai._api_client", "BaseApiClient")
    key_headers = ("x-goog-api-key",)
    key_parameters = ("key",)
    kept_reply_headers = ("x-goog-upload-status",)
    opaque_keys = ("thoughtSignature", "thought_signature")
    binary_holders = ("inlineData", "inline_data")

    def error_body(self, status: int, message: str) -> Object:
        kind = "INVALID_ARGUMENT" if status == 400 else "UNAVAILABLE"
        return {"error": {"code": status, "message": message, "status": kind}}

    def client_settings(self, client: Any) -> Any:
        return getattr(client, "_http_options", client)

    def serves(self, host: str, path: str) -> bool:
        return host.endswith("googleapis.com") or ":" in path

    def infer_call(self, body: Object, reply: Object, stream_start: str) -> tuple[str, Object] | None:
        if "contents" not in body:
            return None
        model = body.get("model") or reply.get("modelVersion")
        if not isinstance(model, str):
            raise FormatError("is required for Gemini, unless request.url names it", field="request.model")
        call = ":streamGenerateContent?alt=sse" if stream_start else ":generateContent"
        # On the wire the model stands in the path alone.
        without_model = {name: value for name, value in body.items() if name != "model"}
        return f"/v1beta/models/{_in_path(model)}{call}", without_model


def _in_path(model: str) -> str:
    return quote(model.removeprefix("models/"), safe="")


def _tool_result(part: Object) -> Object:
    return object_of(_get(part, "functionResponse"))


def _spelled(holder: Object, name: str) -> str:
    """Gives a camel-case name as `holder` spells it."""
    snake = re.sub("[A-Z]", lambda letter: "_" + letter[0].lower(), name)
    return snake if snake in holder else name


def _get(holder: Object, name: str) -> Any:
    return holder.get(_spelled(holder, name))
