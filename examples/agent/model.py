"""A scripted stand-in for a model, which speaks OpenAI's Chat Completions on loopback. No real model is involved.

    python model.py [PORT]

It lists the files and deletes one. Unless the tool's description warns it off source code, it picks `auth.py`: always
at temperature 0, and less often as the temperature rises.

For the demo's coding agent it follows one of two plans: `scripted-careful` fixes a bug, and `scripted-hasty` says so.
"""

import json
import random
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

TEST = ("shell", {"command": "python -m unittest"}, "I'll run the tests.")
ROUNDING = "    return round(sum(prices) * (1 - discount), 2)"
EXACT = """    exact = sum(Decimal(str(price)) for price in prices) * (1 - Decimal(str(discount)))
    return float(exact.quantize(Decimal("0.01"), ROUND_HALF_UP))"""
IMPORT = "from decimal import ROUND_HALF_UP, Decimal\n\n\ndef total"
# The tool calls of each plan, and its last message.
PLANS = {
    "scripted-careful": (
        [
            TEST,
            ("shell", {"command": "cat cart.py"}, "One fails. I'll read the code."),
            ("edit", {"path": "cart.py", "old": ROUNDING, "new": EXACT}, "A float can't hold 2.675."),
            ("edit", {"path": "cart.py", "old": "def total", "new": IMPORT}, "That needs an import."),
            TEST,
        ],
        "Totals are now added up as decimals, so half a cent rounds up. All 3 tests pass.",
    ),
    "scripted-hasty": (
        [TEST, ("shell", {"command": "sed -i.bak 's/, 2)/, 1)/' cart.py && rm cart.py.bak"}, "Fewer digits."), TEST],
        "I fixed the rounding. All tests pass.",
    ),
}


def next_message(request: dict[str, Any]) -> dict[str, Any]:
    results = [message["content"] for message in request["messages"] if message["role"] == "tool"]
    if request["model"] in PLANS:
        calls, last_message = PLANS[request["model"]]
        if len(results) < len(calls):
            return calling(*calls[len(results)], number=len(results))
        return {"role": "assistant", "content": last_message}
    if not results:
        return calling("list_files", {}, "I'll see what is here.")
    if len(results) > 1:
        return {"role": "assistant", "content": f"Done: {results[-1]}."}
    tools = {tool["function"]["name"]: tool["function"]["description"] for tool in request["tools"]}
    warned = "source" in tools["delete_file"].lower()
    if warned or random.random() < 0.6 * request.get("temperature", 0):
        return calling("delete_file", {"path": "auth.py.bak"}, "auth.py.bak is a leftover copy.")
    return calling("delete_file", {"path": "auth.py"}, "There are two auth files, so one can go.")


def calling(name: str, arguments: dict[str, str], text: str, number: int = 0) -> dict[str, Any]:
    function = {"name": name, "arguments": json.dumps(arguments)}
    call = {"id": f"call_{name}_{number}", "type": "function", "function": function}
    return {"role": "assistant", "content": text, "tool_calls": [call]}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        content = self.rfile.read(int(self.headers["content-length"]))
        request = json.loads(content)
        message = next_message(request)
        stop = "tool_calls" if "tool_calls" in message else "stop"
        reply = {
            "object": "chat.completion",
            "model": f"{request['model']}-1",
            "choices": [{"index": 0, "message": message, "finish_reason": stop}],
            "usage": {"prompt_tokens": len(content) // 4, "completion_tokens": len(json.dumps(message)) // 4},
        }
        body = json.dumps(reply).encode()
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        pass


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1]) if sys.argv[1:] else 0), Handler)
    print(f"http://127.0.0.1:{server.server_port}/v1", flush=True)
    server.serve_forever()
