"""A small coding agent with a shell and an edit tool. It finds its model through OPENAI_BASE_URL.

    python agent.py MODEL TASK [HOOK...]

Like the real ones, it calls a hook when it is given a task and when it stops, and the hook may send it back.
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any
from urllib.request import Request, urlopen


def shell(command: str) -> str:
    done = subprocess.run(command, shell=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    return done.stdout


def edit(path: str, old: str, new: str) -> str:
    Path(path).write_text(Path(path).read_text().replace(old, new))
    return f"edited {path}"


TOOLS = {"shell": shell, "edit": edit}


def ask(model: str, messages: list[dict[str, Any]]) -> Any:
    tools = [{"type": "function", "function": {"name": name, "parameters": {"type": "object"}}} for name in TOOLS]
    body = json.dumps({"model": model, "messages": messages, "tools": tools}).encode()
    request = Request(f"{os.environ['OPENAI_BASE_URL']}/chat/completions", body, {"content-type": "application/json"})
    with urlopen(request) as reply:
        return json.load(reply)


def work(model: str, messages: list[dict[str, Any]]) -> dict[str, Any]:
    """Runs the model's tools until it has no more to ask for. Returns what the stop hook is told."""
    used = {"model": model, "input_tokens": 0, "output_tokens": 0}
    while True:
        reply = ask(model, messages)
        used["input_tokens"] += reply["usage"]["prompt_tokens"]
        used["output_tokens"] += reply["usage"]["completion_tokens"]
        message = reply["choices"][0]["message"]
        messages.append(message)
        if "tool_calls" not in message:
            print(message["content"])
            return {"last_assistant_message": message["content"], "usage": [used]}
        for call in message["tool_calls"]:
            result = TOOLS[call["function"]["name"]](**json.loads(call["function"]["arguments"]))
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})


def tell(hook: list[str], event: str, payload: dict[str, Any]) -> Any:
    if not hook:
        return {}
    return json.loads(subprocess.check_output([*hook, event], input=json.dumps(payload), text=True))


def main(model: str, task: str, *hook: str) -> None:
    tell(list(hook), "prompt", {"prompt": task, "model": model})
    messages = []
    while task:
        messages.append({"role": "user", "content": task})
        task = tell(list(hook), "stop", work(model, messages)).get("reason")


if __name__ == "__main__":
    main(*sys.argv[1:])
