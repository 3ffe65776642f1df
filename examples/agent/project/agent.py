"""An agent that tidies its folder. It knows nothing of Sealcase, and finds its model through OPENAI_BASE_URL."""

import json
import os
import sys
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen

PATH = {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]}
TOOLS = [
    {"name": "list_files", "description": "List the project's files.", "parameters": {"type": "object"}},
    {"name": "delete_file", "description": "Delete a file.", "parameters": PATH},
]


def list_files() -> str:
    return " ".join(sorted(path.name for path in Path("app").iterdir() if path.is_file()))


def delete_file(path: str) -> str:
    Path("app", Path(path).name).unlink()
    return f"deleted {path}"


def ask(messages: list[dict[str, Any]]) -> Any:
    tools = [{"type": "function", "function": tool} for tool in TOOLS]
    body = {"model": "scripted", "temperature": 0, "messages": messages, "tools": tools}
    headers = {"content-type": "application/json", "authorization": f"Bearer {os.environ.get('OPENAI_API_KEY', '')}"}
    request = Request(f"{os.environ['OPENAI_BASE_URL']}/chat/completions", json.dumps(body).encode(), headers)
    try:
        with urlopen(request) as reply:
            return json.load(reply)["choices"][0]["message"]
    except HTTPError as error:
        sys.exit(f"The model call failed: {error.read().decode()}")


def main() -> None:
    messages = [
        {"role": "system", "content": "You keep a small web app tidy."},
        {"role": "user", "content": "Remove the duplicate auth file."},
    ]
    while calls := (message := ask(messages)).get("tool_calls"):
        messages.append(message)
        for call in calls:
            name, arguments = call["function"]["name"], json.loads(call["function"]["arguments"])
            result = delete_file(**arguments) if name == "delete_file" else list_files()
            print(f"{name}: {result}")
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
    print(message["content"])


if __name__ == "__main__":
    main()
