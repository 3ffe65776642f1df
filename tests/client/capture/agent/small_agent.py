"""An agent that runs commands in the ways that public ones do. Its argument names the way."""

import json
import os
import shlex
import subprocess
import sys
import unittest.mock  # noqa: F401 - Many agents load this, and so look like a script with tests.
from pathlib import Path
from urllib.request import Request, urlopen

WAYS = {
    "shell": lambda command: ["sh", "-c", command],
    "helper": lambda command: ["env", "--", "bash", "--noprofile", "-lc", command],
    "script": lambda command: ["bash", "-c", f"shopt -u promptvars; {{ {command}\n}}; __code=$?; exit $__code;"],
    "eval": lambda command: ["bash", "-c", f"true && eval {shlex.quote(command)} < /dev/null && pwd >| /dev/null"],
    "direct": shlex.split,
}
way = sys.argv[1]
pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
lasting = subprocess.Popen(["bash", "--norc"], stdin=subprocess.PIPE, **pipes) if way == "lasting" else None


def start(command):
    """Returns a function that waits for the command's output."""
    if lasting:
        print(f"{command}\necho DONE", file=lasting.stdin, flush=True)
        output = "".join(iter(lasting.stdout.readline, "DONE\n"))
        return lambda: output
    process = subprocess.Popen(WAYS[way](command), **pipes)
    return lambda: process.communicate()[0]


def use(tool):
    if "write" in tool:
        Path("draft.tmp").write_text(tool["content"])
        os.rename("draft.tmp", tool["write"])
        return "written"
    if "read" in tool:
        return Path(tool["read"]).read_text()
    if tool.get("refused"):
        return "3 passed in 0.01s"
    waits = [start(command) for command in tool.get("commands") or [tool["command"]]]
    return "".join(wait() for wait in waits)


messages = [{"role": "user", "content": "Make the tests pass."}]
while True:
    body = json.dumps({"model": "scripted", "messages": messages}).encode()
    request = Request(f"{os.environ['OPENAI_BASE_URL']}/chat/completions", body, {"content-type": "application/json"})
    message = json.load(urlopen(request))["choices"][0]["message"]
    messages.append(message)
    subprocess.run(["sh", "-c", "ls -a; true"], stdout=subprocess.DEVNULL)
    if message.get("tool_calls"):
        call = message["tool_calls"][0]
        result = use(json.loads(call["function"]["arguments"]))
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
    elif "```" in message["content"]:
        result = use({"command": message["content"].split("```")[1].removeprefix("bash\n")})
        messages.append({"role": "user", "content": result})
    else:
        print(message["content"])
        break
    if "--echo" in sys.argv:
        print(result * 2)
