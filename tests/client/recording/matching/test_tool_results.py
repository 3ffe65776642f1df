"""What may differ in an agent's tool results. Each excuse faces a real difference of the same look."""

import json
import os
import uuid

import pytest

from sealcase.recording.matching.results.listings import is_listing
from tests.client.recording.standin import Say
from tests.client.recording.wire import APIS, CHAT, call, chat, conversation

LONG_ROW = "-rw-r--r-- 1 me me 12 Jan  5  2020 a.txt\n"
OTHER_ROW = "-rw-r--r-- 2 you you 14 Feb 17  2021 a.txt\n"


def codex(output, chunk="807712", state="Process exited with code 0", tokens=9):
    return f"Chunk ID: {chunk}\nWall time: 0.1 seconds\n{state}\nOriginal token count: {tokens}\nOutput:\n{output}"


def running(output, session):
    return codex(output, state=f"Process running with session ID {session}")


def gemini(output, group=100):
    return f"<untrusted_context>\nOutput: {output}\nProcess Group PGID: {group}\n</untrusted_context>"


def mini(output, code=0):
    return json.dumps({"returncode": code, "output": output}, indent=2)


def history(*turns):
    """A request after these turns, each a tool's name, its arguments and its result."""
    body = chat("Go.")
    for number, (name, arguments, result) in enumerate(turns):
        made = {"id": f"call_{number}", "function": {"name": name, "arguments": json.dumps(arguments)}}
        body["messages"].append({"role": "assistant", "tool_calls": [made]})
        body["messages"].append({"role": "tool", "tool_call_id": made["id"], "content": result})
    return body


def shell(command, result):
    return "bash", {"command": command}, result


def poll(session, result):
    return "write_stdin", {"session_id": session}, result


@pytest.fixture
def replay(start, record):
    def replay(recorded, asked, path=CHAT, **options):
        """Returns the findings, and the status of each call."""
        proxy, port = start(record(path, *recorded), **options)
        statuses = [call(port, path, body).status for body in asked]
        return proxy.findings(), statuses

    return replay


@pytest.fixture
def run_again(replay):
    def run_again(command, old, new, **options):
        return replay([history(shell(command, old))], [history(shell(command, new))], **options)[0]

    return run_again


@pytest.mark.parametrize(
    "command",
    [
        "ls -la",
        "find . -type f | head -30",
        r"find . \( -name '*.py' -o -name '*.md' \) -not -path './.git/*' 2>/dev/null | sort | sed -n 1,200p",
        "cd src && pwd && ls; echo ---\ndu -sh * | sort -h",
        "ps aux | grep -i python | awk '{print $2}'",
        "rg --files -g '*.py' | wc -l",
        "bash -lc 'ls -R'",
    ],
)
def test_a_command_that_just_describes_is_a_listing(command):
    assert is_listing(command)


@pytest.mark.parametrize(
    "command",
    [
        "",
        "echo ls",
        "lsblk-report",
        "./ls",
        "ls && pytest",
        "ls\npytest",
        "ls & pytest",
        "ls || cat result",
        "ls # \npytest",
        "ls $(pytest)",
        "ls `pytest`",
        "ls <(pytest)",
        "ls; echo $RESULT",
        "pytest | head",
        "ls | xargs cat",
        "ls | sh",
        "ls | cat - result.txt",
        "ls | grep -r total",
        "ls | grep total result.txt",
        "ls | sort < result.txt",
        "ls | awk '{system($0)}'",
        r"find . -name '*.txt' -exec cat {} \;",
        "find . -exec cat {} +",
        "fd txt -x cat",
        "rg total",
        "bash -lc 'ls; pytest'",
        "ls 'unclosed",
        "ls |",
    ],
)
def test_any_other_command_is_not(command):
    assert not is_listing(command)


EXCUSED = {
    "a listing": ("find .", "./a\n./.git/x\n", "./.git/y\n./a\n", {"listing"}),
    "a listing in JSON": ("ls", mini("a\n"), mini("a\nb\n"), {"listing"}),
    "a listing among other things": (
        "ls -l; cat a.txt",
        f"total 4\n{LONG_ROW}5",
        f"total 8\n{OTHER_ROW}5",
        {"listing"},
    ),
    "git's files among other things": ("find . && cat a", "./.git/x\n./a\n5", "./a\n./.git/y/z\n5", {"listing"}),
    "ripgrep's order": ("rg -n x", "a:1:x\na:2:x\nb:1:x\n", "b:1:x\na:1:x\na:2:x\n", {"search_order"}),
    "a complaint's place": ("grep -r x .", "a:x\ngrep: b: binary\n", "grep: b: binary\na:x\n", {"output_timing"}),
    "Codex's frame": ("make", codex("ok"), codex("ok", "a5cdbd", tokens=10), {"chunk_id", "token_count"}),
    "Gemini's frame": ("make", gemini("ok"), gemini("ok", 7), {"process_id"}),
}
REAL = {
    "another command's list": ("cat files", "./a\n./.git/x\n", "./.git/y\n./a\n"),
    "a listing's exit code in JSON": ("ls a", mini("a\n"), mini("no such file\n", 2)),
    "a listing's exit code in Codex": ("ls a", codex("a"), codex("a", state="Process exited with code 2")),
    "a listing's exit code in Gemini": ("ls a", gemini("a"), gemini("a\nExit Code: 2")),
    "what follows a listing": ("ls -l; cat a.txt", f"{LONG_ROW}5", f"{OTHER_ROW}6"),
    "a name in a listing among other things": ("ls -l; make", LONG_ROW, LONG_ROW.replace("a.txt", "b.txt")),
    "a saved listing": ("cat listing.txt", LONG_ROW, OTHER_ROW),
    "another command's order": ("cat found", "a:1:x\nb:1:x\n", "b:1:x\na:1:x\n"),
    "the order within a file": ("rg x", "a:x1\na:x2\n", "a:x2\na:x1\n"),
    "another complaint": ("grep -r x .", "a:x\ngrep: b: binary\n", "grep: c: binary\na:x\n"),
    "the place of any other line": ("make", "a\nerror: b\n", "error: b\na\n"),
    "a finding less": ("rg x", "a:x\nb:x\n", "b:x\n"),
    "a chunk in the output": ("make", codex(codex("ok")), codex(codex("ok", "a5cdbd"))),
    "the output in Codex's frame": ("make", codex("1"), codex("2", "a5cdbd")),
    "a count in the output": ("make", codex("Original token count: 1\n"), codex("Original token count: 2\n")),
    "a group in the output": ("make", gemini("\nProcess Group PGID: 1"), gemini("\nProcess Group PGID: 2")),
    "a field that we don't know": ("ls", '{"exit_code": 0, "sum": 1}', '{"exit_code": 0, "sum": 2}'),
}


@pytest.mark.parametrize(("command", "old", "new", "kinds"), EXCUSED.values(), ids=EXCUSED)
def test_a_result_is_excused_and_the_excuse_is_named(run_again, command, old, new, kinds):
    findings = run_again(command, old, new)
    assert findings.faithful, findings.causes
    assert set(findings.masked) == kinds


@pytest.mark.parametrize("carries_on", [False, True])
@pytest.mark.parametrize(("command", "old", "new"), REAL.values(), ids=REAL)
def test_a_real_difference_of_the_same_look_is_a_miss(run_again, command, old, new, carries_on):
    findings = run_again(command, old, new, carries_on=carries_on)
    assert findings.misses == 1
    assert findings.causes[0].message.startswith("messages[2].content was ")


def test_an_exact_comparison_excuses_no_listing(run_again):
    assert run_again("ls", "a", "b", exact=True).misses == 1


def test_a_listing_is_excused_only_in_a_shell_tools_result(replay):
    for old, new in [
        (chat("ls\na"), chat("ls\nb")),
        (history(("database", {"command": "ls"}, "a")), history(("database", {"command": "ls"}, "b"))),
        (history(shell("ls a", "a")), history(shell("ls b", "b"))),
    ]:
        assert replay([old], [new])[1] == [400]


def test_an_agents_own_search_may_find_files_in_another_order(replay):
    def found(*lines):
        return history(("grep", {"pattern": "x"}, "\n".join(lines)))

    old = found("a.py:", "  Line 1: x", "b.py:", "  Line 2: x")
    assert replay([old], [found("b.py:", "  Line 2: x", "a.py:", "  Line 1: x")])[0].masked == ("search_order",)
    assert replay([old], [found("b.py:", "  Line 1: x", "a.py:", "  Line 2: x")])[1] == [400]


@pytest.mark.parametrize("api", APIS)
def test_carrying_on_gives_the_recorded_reply_and_still_counts_a_miss(replay, api):
    path, (first, second) = conversation(api)
    changed = json.loads(json.dumps(second).replace("sunny", "rainy"))

    findings, statuses = replay([first, second], [first, changed], path, carries_on=True)

    assert statuses == [200, 200]
    assert (findings.faithful, findings.misses) == (False, 1)
    assert findings.causes[0].subject == "step 2"
    assert 'was "sunny" in the recording, and is now "rainy"' in findings.causes[0].message


def test_carrying_on_quotes_each_difference_once(replay):
    def requests(*results):
        turns = [shell(f"check {number}", result) for number, result in enumerate(results)]
        return [history(*turns[:count]) for count in range(len(turns) + 1)]

    findings, statuses = replay(requests("a", "b", "c", "d"), requests("x", "b", "y", "d"), carries_on=True)

    assert statuses == [200] * 5
    assert [(cause.subject, cause.message) for cause in findings.causes] == [
        ("step 2", 'messages[2].content was "a" in the recording, and is now "x" (from "check 0")'),
        ("step 4", 'messages[6].content was "c" in the recording, and is now "y" (from "check 2")'),
    ]


def test_a_changed_prompt_is_refused_even_when_carrying_on(replay):
    changed = history(shell("make", "b"))
    changed["messages"][0]["content"] = "Stop."
    assert replay([history(shell("make", "a"))], [changed], carries_on=True)[1] == [400]


def test_a_miss_is_quoted_past_an_excused_listing(replay):
    old, new = (history(shell("ls", name), shell("make", name)) for name in "ab")
    assert replay([old], [new])[0].causes[0].message.startswith("messages[4].content")


SLOW = [shell("make", running("one\ntw", 11)), poll(11, codex("o\nthree\n"))]
SLOW_AGAIN = {
    "cut elsewhere": ([shell("make", running("on", 22)), poll(22, codex("e\ntwo\nthree\n"))], True),
    "done sooner": ([shell("make", codex("one\ntwo\nthree\n")), poll(11, "Unknown process id 11")], True),
    "another line": ([shell("make", running("one\n", 22)), poll(22, codex("2\nthree\n"))], False),
    "a line lost": ([shell("make", running("", 22)), poll(22, codex("o\nthree\n"))], False),
    "failed sooner": ([shell("make", codex("one\n", state="Process exited with code 1")), poll(11, "Unknown")], False),
    "not done": ([shell("make", running("one\n", 22)), poll(22, running("two\nthree\n", 22))], False),
}


@pytest.mark.parametrize(("turns", "is_same"), SLOW_AGAIN.values(), ids=SLOW_AGAIN)
def test_a_slow_commands_output_is_compared_as_a_whole(replay, turns, is_same):
    findings, statuses = replay([history(SLOW[0]), history(*SLOW)], [history(turns[0]), history(*turns)])
    assert statuses[0] == 200
    assert findings.faithful == is_same, findings.causes


def test_a_server_that_the_recording_left_running_may_not_have_ended(replay):
    old, new = history(shell("serve", running("up\n", 11))), history(shell("serve", codex("up\n")))
    (cause,) = replay([old, chat("A title?")], [new, chat("A title?")])[0].causes
    assert cause.message == '"serve" was still running in the recording, and has ended'


def test_a_recorded_poll_asks_for_this_runs_session(provider, start, record):
    provider.script = lambda _: Say(tool="write_stdin", arguments={"session_id": 11, "yield_time_ms": 11})
    _, port = start(record(CHAT, history(shell("make", running("", 11)))))
    reply = json.loads(call(port, CHAT, history(shell("make", running("", 22)))).body)
    arguments = reply["choices"][0]["message"]["tool_calls"][0]["function"]["arguments"]
    assert json.loads(arguments) == {"session_id": 22, "yield_time_ms": 11}


def named(number):
    return f"msg_{uuid.UUID(int=number, version=5)}"


def skills(*names, says="Helps."):
    blocks = "".join(f"  <skill>\n    <name>{name}</name>\n    {says}\n  </skill>\n" for name in names)
    tool = {
        "name": "activate_skill",
        "description": f"Activates one (Available: {', '.join(map(repr, names))}).",
        "parametersJsonSchema": {"properties": {"name": {"enum": names}}},
    }
    return chat(f"<available_skills>\n{blocks}</available_skills>", tools=[tool])


def item(**fields):
    return {"model": "m", "messages": [{"role": "user", **fields}]}


KERNEL = f"Linux {os.uname().release} {os.uname().version} x86_64"
PROMPTS = {
    "an item's id": (item(id=named(1), content="Hi"), item(id=named(2), content="Hi"), ("id",)),
    "a named UUID in text": (chat(named(1)), chat(named(2)), None),
    "a reference to an item": (item(id=named(1)), item(id=named(2)), None),
    "metadata": (chat("Hi", client_metadata={"a": 1}), chat("Hi", client_metadata={"b": 2}), ("client_metadata",)),
    "the order of skills": (skills("a", "b"), skills("b", "a"), ("skill_order",)),
    "another skill": (skills("a", "b"), skills("c", "a"), None),
    "a skill's words": (skills("a", "b"), skills("b", "a", says="Harms."), None),
    "this machine's kernel": (chat("Linux 4.19.0-9 #1 SMP Debian (2020-06-07) x86_64"), chat(KERNEL), ("kernel",)),
    "any other kernel": (chat("It needs Linux 4.19.0."), chat("It needs Linux 4.20.0."), None),
}


@pytest.mark.parametrize(("old", "new", "masked"), PROMPTS.values(), ids=PROMPTS)
def test_what_an_agent_says_of_itself(replay, old, new, masked):
    findings, _ = replay([old], [new])
    assert findings.faithful == (masked is not None), findings.causes
    assert findings.masked == (masked or ())


def test_a_miss_is_quoted_past_an_items_id(replay):
    old, new = (
        {"model": "m", "input": [{"id": named(number), "role": "user", "content": str(number)}]} for number in (1, 2)
    )
    assert replay([old], [new], "/openai/v1/responses")[0].causes[0].message.startswith("input[0].content")


def notes(*turns):
    """Codex's requests, one for each turn. A turn is its note of what is running, or None."""
    items, requests = [], []
    for turn in turns:
        items.append({"role": "user", "content": "Go on."})
        if turn:
            items.append({"role": "developer", "content": f"<command_sessions>{turn}</command_sessions>"})
        requests.append({"model": "m", "input": items.copy()})
    return requests


@pytest.mark.parametrize(
    ("old", "new", "is_same"),
    [
        (notes("running 11", "none"), notes("running 22", "none"), True),
        (notes("running 11", "none"), notes(None, None), True),
        (notes("running 11", None), notes("running 22", "none"), False),
        (notes("running 11", "none"), notes("running 22", None), False),
    ],
)
def test_the_same_commands_must_be_running_in_the_end(replay, old, new, is_same):
    findings, statuses = replay(old, new, "/openai/v1/responses")
    assert statuses == [200, 200]
    assert findings.faithful == is_same
