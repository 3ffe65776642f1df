"""What users can call. `python -m tests.surface` adds to `surface.txt` what is new, and rewrites the commands page."""

import argparse
import inspect
import os
from pathlib import Path

import sealcase
from sealcase.cli import COMMANDS, parser_for

PINNED = Path(__file__).with_name("surface.txt")
REFERENCE = Path(__file__).parents[1] / "docs/reference/commands.md"
_EVERYWHERE = ("help", "json", "verbose")
_INTRODUCTION = """# Commands

`SEAL` is an id, the start of one, or `last`: the newest seal of this workspace. Every command takes `--json`, and
`--verbose` for a traceback. A usage error exits 64, and a failure of ours 125. The server's commands are on
[the operators' page](operators.md).
"""


def surface():
    return {*_client(), *_server(), *_python()}


def reference():
    parts = [_INTRODUCTION]
    for name, summary in COMMANDS.items():
        parser = parser_for(name)
        actions = [action for action in parser._actions if action.dest not in _EVERYWHERE]
        usage = [name, *(_spelled(action) for action in actions if not action.option_strings)]
        rows = [
            f"| `{_spelled(each)}` | {each.help} |" for each in actions if each.help not in (None, argparse.SUPPRESS)
        ]
        table = "\n".join(["| Argument | Meaning |", "|---|---|", *rows]) + "\n" if rows else ""
        parts += [
            f"## `{' '.join(usage)}`".replace("\\|", "|") + "\n",
            f"{summary} {parser.epilog or ''}".strip() + "\n",
            table,
        ]
    return "\n".join(filter(None, parts)).replace("%%", "%")


def _spelled(action):
    value = action.metavar or "|".join(action.choices or [action.dest.upper()])
    if action.option_strings:
        return (", ".join(action.option_strings) + f" {value}" * (action.nargs != 0)).replace("|", "\\|")
    forms = {argparse.REMAINDER: "-- {}…", "*": "[{}…]", "?": "[{}]"}
    return forms.get(action.nargs, "{}").format(value).replace("|", "\\|")


def _options(command, parser):
    yield command
    yield from (f"{command} {option}" for action in parser._actions for option in action.option_strings)


def _client():
    for name in COMMANDS:
        yield from _options(f"sealcase {name}", parser_for(name))


def _server():
    from django.core.management import get_commands, load_command_class
    from django.urls import get_resolver

    for name, app in get_commands().items():
        if app in ("teams", "seals", "replays", "metrics", "sealcase_server"):
            load_command_class(app, name).add_arguments(parser := argparse.ArgumentParser(add_help=False))
            yield from _options(f"sealcase-server {name}", parser)
    yield from _routes("/", get_resolver().url_patterns)


def _routes(prefix, patterns):
    for each in patterns:
        route = prefix + str(each.pattern)
        if hasattr(each, "url_patterns"):
            yield from _routes(route, each.url_patterns)
        elif route.startswith("/api/") and (view := getattr(each.callback, "view_class", None)):
            methods = [method for method in ("get", "post", "put", "patch", "delete") if hasattr(view, method)]
            yield from (f"{method.upper()} {route.rstrip('/')}" for method in methods)
        else:
            yield f"route {route}"


def _python():
    for name in sealcase.__all__:
        value = getattr(sealcase, name)
        yield f"sealcase.{name}"
        yield from (f"sealcase.{name}.{field}" for field in getattr(value, "__struct_fields__", ()))
        members = vars(value).items() if inspect.isclass(value) else [("", value)]
        for member, function in members:
            if inspect.isfunction(function) and (member == "__init__" or not member.startswith("_")):
                called = f"sealcase.{name}.{member}".rstrip(".")
                for place, each in enumerate(inspect.signature(function).parameters.values()):
                    position = "" if each.kind == each.KEYWORD_ONLY else f"{place}: "
                    yield f"{called}({position}{each.name}{'' if each.default is each.empty else '=…'})"


if __name__ == "__main__":
    import django

    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.services.settings"
    django.setup()
    pinned = set(PINNED.read_text().splitlines()) if PINNED.exists() else set()
    PINNED.write_text("".join(f"{line}\n" for line in sorted(pinned | surface())))
    REFERENCE.write_text(reference())
