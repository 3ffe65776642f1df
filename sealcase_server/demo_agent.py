"""The demo's agent, from `examples/agent`: a run that deletes the wrong file, and the fork that fixes it."""

import runpy
import threading
from collections.abc import Callable
from http.server import ThreadingHTTPServer
from pathlib import Path

TEAM = "agents"
CLAIM = "The agent removed the duplicate auth file"
_FIX = "tools.delete_file.description=Delete a leftover file. Never use it on source code."


def record_and_fork(example: Path, sealcase: Callable[[list[str], dict[str, str]], None]) -> None:
    """`sealcase` runs the client with more variables. The model stops here, so reruns have only the recording."""
    with ThreadingHTTPServer(("127.0.0.1", 0), runpy.run_path(str(example / "model.py"))["Handler"]) as model:
        threading.Thread(target=model.serve_forever, args=(0.05,), daemon=True).start()
        variables = {"OPENAI_BASE_URL": f"http://127.0.0.1:{model.server_port}/v1"}
        try:
            sealcase(["run", "--record", "--claim", CLAIM, "--", "python", "agent.py"], variables)
            sealcase(["fork", "last", "--at", "2", "--set", _FIX], variables)
        finally:
            model.shutdown()
