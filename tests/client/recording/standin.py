"""A scripted model provider on loopback. It speaks all four APIs, streamed or not, and counts its calls."""

import json
import socket
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "sk-proj-standin0123456789abcdefghij"
VERSION = "-2026-01-01"


@dataclass
class Seen:
    method: str
    path: str
    headers: dict
    content: bytes

    @property
    def body(self):
        return json.loads(self.content)


@dataclass
class Say:
    """A model's turn, which is sent in the shape of whichever API was called."""

    text: str = ""
    tool: str = ""
    arguments: dict = field(default_factory=dict)


@dataclass
class Raw:
    """Exact bytes. A number among the pieces is a pause in seconds, and a function is called."""

    pieces: list
    status: int = 200
    headers: dict = field(default_factory=lambda: {"content-type": "application/json"})
    cut: bool = False
    wait: float = 0


def stream(*pieces, **options):
    return Raw(list(pieces), headers={"content-type": "text/event-stream"}, **options)


def weather_script(seen):
    """Call the `weather` tool if it is on offer and hasn't answered yet."""
    if b'"weather"' in seen.content and b"sunny" not in seen.content:
        return Say(tool="weather", arguments={"city": "Zürich"})
    return Say("It is fine in Zürich.")


class StandIn(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, script=weather_script, tls=None, listener=None):
        """`listener` is a listening socket to serve on, such as one in another network namespace."""
        super().__init__(("127.0.0.1", 0), _Handler)
        if listener:
            self.socket.close()
            self.socket, self.server_port = listener, listener.getsockname()[1]
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.script, self.calls = script, []
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    @property
    def environ(self):
        return environ_for(self.url)

    def handle_error(self, request, client_address):
        """Clients that hang up are part of the tests."""

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


def environ_for(url):
    return {
        "OPENAI_BASE_URL": f"{url}/v1",
        "ANTHROPIC_BASE_URL": url,
        "GOOGLE_GEMINI_BASE_URL": url,
        "OPENAI_API_KEY": KEY,
        "ANTHROPIC_API_KEY": KEY + "a",
        "GEMINI_API_KEY": KEY + "g",
    }


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def do_POST(self):
        self.connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        content = self.rfile.read(int(self.headers.get("content-length", 0)))
        seen = Seen(self.command, self.path, {name.lower(): value for name, value in self.headers.items()}, content)
        self.server.calls.append(seen)
        if self.headers.get("upgrade"):
            self.wfile.write(b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\n\r\n")
            self.wfile.write(self.rfile.read(4).upper())
            self.close_connection = True
            return
        reply = self.server.script(seen)
        if isinstance(reply, Say):
            reply = render(seen, reply, len(self.server.calls))
        time.sleep(reply.wait)
        self.send_response(reply.status)
        for name, value in {**reply.headers, "transfer-encoding": "chunked"}.items():
            self.send_header(name, value)
        self.end_headers()
        for piece in reply.pieces:
            if callable(piece):
                piece()
            elif not isinstance(piece, bytes):
                time.sleep(piece)
            elif piece:
                self.wfile.write(b"%x\r\n%b\r\n" % (len(piece), piece))
        self.close_connection = reply.cut
        if not reply.cut:
            self.wfile.write(b"0\r\n\r\n")

    do_GET = do_DELETE = do_POST


def render(seen, say, number):
    body = seen.body
    if "enerateContent" in seen.path:
        whole, events = _gemini(say, seen.path.split("/models/")[1].split(":")[0] + VERSION)
        if "alt=sse" in seen.path:
            return stream(*(b"data: %b\r\n\r\n" % _json(event) for event in events))
        return Raw([_json(whole)])
    shape = _chat if "/chat/" in seen.path else _responses if "/responses" in seen.path else _messages
    whole, events = shape(say, body["model"] + VERSION, number)
    if not body.get("stream"):
        return Raw([_json(whole)])
    if shape is _chat:
        return stream(*(b"data: %b\n\n" % _json(event) for event in events), b"data: [DONE]\n\n")
    return stream(*(b"event: %b\ndata: %b\n\n" % (event["type"].encode(), _json(event)) for event in events))


def _json(value):
    return json.dumps(value, ensure_ascii=False).encode()


def _fragments(text):
    return [text[start : start + 5] for start in range(0, len(text), 5)]


def _chat(say, model, number):
    head = {"id": f"chatcmpl-{number}", "created": 1, "model": model}
    usage = {"prompt_tokens": 11, "completion_tokens": 7, "total_tokens": 18}
    message, deltas = {"role": "assistant", "content": say.text or None}, [{"role": "assistant"}]
    deltas += [{"content": piece} for piece in _fragments(say.text)]
    if say.tool:
        call, arguments = {"id": f"call_{number}", "type": "function"}, json.dumps(say.arguments)
        message["tool_calls"] = [{**call, "function": {"name": say.tool, "arguments": arguments}}]
        deltas.append({"tool_calls": [{"index": 0, **call, "function": {"name": say.tool, "arguments": ""}}]})
        deltas += [{"tool_calls": [{"index": 0, "function": {"arguments": piece}}]} for piece in _fragments(arguments)]
    end = {"index": 0, "finish_reason": "tool_calls" if say.tool else "stop"}
    chunk = {**head, "object": "chat.completion.chunk"}
    events = [{**chunk, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas]
    events.append({**chunk, "choices": [{**end, "delta": {}}], "usage": usage})
    return {**head, "object": "chat.completion", "choices": [{**end, "message": message}], "usage": usage}, events


def _responses(say, model, number):
    place = {"item_id": f"item_{number}", "output_index": 0}
    if say.tool:
        text = json.dumps(say.arguments)
        item = {"type": "function_call", "call_id": f"call_{number}", "name": say.tool, "arguments": text}
        empty, middle, kind = {"arguments": ""}, [], "function_call_arguments"
    else:
        text, part = say.text, {"type": "output_text", "text": "", "annotations": []}
        item = {"type": "message", "role": "assistant", "content": [{**part, "text": text}]}
        place["content_index"] = 0
        empty, middle, kind = {"content": []}, [{"type": "content_part.added", **place, "part": part}], "output_text"
    item |= {"id": f"item_{number}", "status": "completed"}
    usage = {"input_tokens": 11, "output_tokens": 7, "total_tokens": 18}
    usage |= {"input_tokens_details": {"cached_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 0}}
    whole = {"id": f"resp_{number}", "object": "response", "created_at": 1, "model": model, "status": "completed"}
    whole |= {"output": [item], "usage": usage, "parallel_tool_calls": True, "tool_choice": "auto", "tools": []}
    events = [
        {"type": "created", "response": {**whole, "status": "in_progress", "output": [], "usage": None}},
        {"type": "output_item.added", "output_index": 0, "item": {**item, **empty}},
        *middle,
        *({"type": f"{kind}.delta", **place, "delta": piece} for piece in _fragments(text)),
        {"type": "output_item.done", "output_index": 0, "item": item},
        {"type": "completed", "response": whole},
    ]
    return whole, [{**one, "type": "response." + one["type"], "sequence_number": n} for n, one in enumerate(events)]


def _messages(say, model, number):
    if say.tool:
        block = {"type": "tool_use", "id": f"toolu_{number}", "name": say.tool, "input": say.arguments}
        deltas = [{"type": "input_json_delta", "partial_json": part} for part in _fragments(json.dumps(say.arguments))]
        empty = {**block, "input": {}}
    else:
        block, empty = {"type": "text", "text": say.text}, {"type": "text", "text": ""}
        deltas = [{"type": "text_delta", "text": piece} for piece in _fragments(say.text)]
    head = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": model}
    end = {"stop_reason": "tool_use" if say.tool else "end_turn", "stop_sequence": None}
    events = [
        {
            "type": "message_start",
            "message": {**head, "content": [], "usage": {"input_tokens": 11, "output_tokens": 1}},
        },
        {"type": "content_block_start", "index": 0, "content_block": empty},
        *({"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": end, "usage": {"output_tokens": 7}},
        {"type": "message_stop"},
    ]
    # Only a reply that isn't streamed has words beside its tool call.
    content = [{"type": "text", "text": say.text}, block] if say.tool and say.text else [block]
    return {**head, **end, "content": content, "usage": {"input_tokens": 11, "output_tokens": 7}}, events


def _gemini(say, model):
    def reply(part, last):
        candidate = {"content": {"role": "model", "parts": [part]}, **({"finishReason": "STOP"} if last else {})}
        usage = {"promptTokenCount": 11, "candidatesTokenCount": 7, "totalTokenCount": 18}
        return {"candidates": [candidate], "usageMetadata": usage, "modelVersion": model}

    whole = {"functionCall": {"name": say.tool, "args": say.arguments}} if say.tool else {"text": say.text}
    parts = [whole] if say.tool else [{"text": piece} for piece in _fragments(say.text)]
    return reply(whole, True), [reply(part, part is parts[-1]) for part in parts]
