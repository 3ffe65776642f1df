"""`sealcase-server demo`"""

import os
import sys
import time
import webbrowser
from collections.abc import Callable
from typing import Any

from django.conf import settings
from django.core.management.base import CommandParser

from sealcase_server.demo import filling
from sealcase_server.management.commands import serve

_READY = """
The demo is at {url}
  Name:     {user}
  Password: {login.password}

To seal a command of your own into team {login.team}, in another terminal:
  export SEALCASE_URL={url} SEALCASE_TOKEN={login.token}
  {client} run --claim "It says hello" -- echo hello

Its data is in {data}. Ctrl-C stops it."""


class Command(serve.Command):
    help = "Serve example runs, really sealed and really rerun, from a data folder of their own."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--brief", action="store_true", help="leave out the sessions and the rest of the month")

    def handle(self, *args: Any, **options: Any) -> None:
        self._is_brief = options["brief"]
        super().handle(*args, **options)

    def on_ready(self, url: str, stopping: Callable[[], bool]) -> None:
        login = filling.Demo(url, self._say, stopping).open()
        while not stopping() and filling.has_reruns_left():
            time.sleep(0.2)
        if stopping():
            return
        client = os.path.join(os.path.dirname(sys.executable), "sealcase")
        self._say(_READY.format(url=url, user=filling.USER, login=login, client=client, data=settings.DATA_DIR))
        # Without a screen, Python would start a text browser in this terminal.
        has_screen = sys.platform == "darwin" or "DISPLAY" in os.environ or "WAYLAND_DISPLAY" in os.environ
        if has_screen and sys.stdout.isatty():
            webbrowser.open(url)
        if not self._is_brief:
            self._say("Two sessions of team agents, and the rest of the month, are being filled in.")
            # Lines of progress would push the password off the screen.
            filling.Demo(url, lambda _: None, stopping).fill_month()
            if not stopping():
                self._say("The month is complete.")

    def _say(self, text: str) -> None:
        self.stdout.write(text)
        self.stdout.flush()
