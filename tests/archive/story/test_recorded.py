import json
import re

import pytest
from django.test import Client

from sealcase.format.agent import Command, Edit
from sealcase.format.digest import digest_of
from sealcase.format.predicate import Recording
from seals import sharing
from seals.retention import purge
from tests.services.pages import words_of
from tests.services.samples import signed_seal
from tests.services.sessions import outline

OLD, NEW, LAST = b"old\n", b"new\n", b"<i>last</i>\n"
SED = "sed -i s/old/new/ cart.py"


@pytest.fixture
def run(agent):
    function = {"name": "bash", "arguments": json.dumps({"command": SED})}
    calling = {"role": "assistant", "tool_calls": [{"id": "c1", "type": "function", "function": function}]}
    asked = [{"role": "user", "content": "You are in /project."}, {"role": "user", "content": "Fix the cart."}]
    answered = [*asked, calling, {"role": "tool", "tool_call_id": "c1", "content": "sed said this"}]
    usage = {"prompt_tokens": 1_000_000, "completion_tokens": 0, "prompt_tokens_details": {"cached_tokens": 800_000}}
    calls = [
        {
            "request": {"model": "gpt-4o-2024-08-06", "messages": messages},
            "response": {"model": "gpt-4o-2024-08-06", "choices": [{"message": reply}], "usage": usage},
        }
        for messages, reply in ((asked, calling), (answered, {"content": "Done."}))
    ]
    recording = agent.post("recordings", "\n".join(map(json.dumps, calls)).encode()).json()
    agent.upload(NEW)
    commands = (Command(SED, 1, 0, 20, ("cart.py",)), Command("rm -r build", 1, -9), Command("git push --force", 1, 0))
    edits = (
        Edit("cart.py", 1, 0, 1, digest_of(OLD), digest_of(NEW)),
        Edit(".env", 1, None, 1, withheld="secret"),
        Edit("cart.py", 2, None, 3, digest_of(NEW), digest_of(LAST)),
    )
    fields = {"recording": Recording(recording["sha256"], 2), "commands": commands, "edits": edits, "claim": "Done."}
    return agent.push(signed_seal({"cart.py": OLD}, {"cart.py": LAST}, **fields))


def test_a_recorded_runs_page_tells_its_story(run, browse_as):
    page = browse_as("auditor").get(run.get_absolute_url())
    assert outline(page) == [
        ("task", "Fix the cart."),
        ("command", SED),
        ("edit", "@@ line 1 @@\n-old\n+new"),
        ("edit", "The file was withheld, since it holds a secret."),
        ("command", "rm -r build"),
        ("command", "git push --force"),
        ("edit", "@@ line 1 @@\n-new\n+<i>last</i>"),
        ("message", "Done."),
    ]
    text = words_of(page)
    assert "sed said this" in text
    assert "signal 9" in text
    # Twice 200,000 tokens at $2.50 a million, and 800,000 cached ones at $1.25.
    assert "about $3.00 at list prices" in text
    assert b"<i>last" not in page.content


def test_a_changed_file_leads_a_guest_to_the_steps_that_changed_it(run):
    link = f"/shared/{sharing.share(run, 'a lead', 1)}/"
    address = re.search(r'href="([^"]*)">steps 1, 2<', Client().get(link).text)[1]
    page = Client().get(address)
    assert [kind for kind, _ in outline(page)] == ["edit", "edit"]
    assert f'href="{link}recording/2/"' in page.text
    assert "/teams/" not in page.text


def test_a_purged_recording_leaves_what_the_seal_says(run, browse_as):
    purge.purge_recording(run, "a lead", "Asked for.")
    text = words_of(browse_as("auditor").get(f"{run.get_absolute_url()}story/"))
    assert "The recording was purged" in text
    assert SED in text
    assert not re.search("Fix the cart|sed said this", text)


@pytest.mark.parametrize("name", ["q", "command"])
def test_all_runs_are_searched_for_a_command_that_an_agent_ran(run, agent, stranger, browse_as, name):
    own = agent.whole_run(entry_command="git push --force origin")

    def found(words, api=agent):
        return [each["id"] for each in api.get(f"seals?{name}={words}").json()["results"]]

    assert found("FORCE push") == [own.seal_id, run.seal_id]
    assert found("rm force") == []
    assert found("force", stranger) == []
    page = browse_as("auditor").get("/teams/pricing/runs/", {name: "rm build"})
    assert re.search(r"the agent ran\s+rm -r build", words_of(page))
    purge.purge(run, "a lead", "Asked for.")
    assert found("force") == [own.seal_id]
