import pytest

from seals import keys
from tests.services.samples import KEY, plain_seal, signed_seal

PEM, KEYID = KEY.public.pem, KEY.public.keyid


def levels(api):
    """Each run's trust, which the list, the seal and the filter must agree on."""
    listed = {run["id"]: run["trust"] for run in api.get("seals").json()["results"]}
    assert listed == {seal_id: api.get(f"seals/{seal_id}").json()["trust"] for seal_id in listed}
    picked = {
        run.seal_id: level
        for level in ("unsigned", "signed", "witnessed")
        for run in api.team.runs.filter(keys.having_trust(api.team, level))
    }
    assert listed == picked
    return list(listed.values())[::-1]


def test_trust_follows_the_key_for_seals_old_and_new(agent, lead, stranger, conclude):
    agent.push(signed_seal())
    conclude(agent.push(signed_seal()), "reproduced")
    conclude(agent.whole_run(signer=PEM), "reproduced")
    stranger.post("keys", {"pem": PEM})
    assert levels(agent) == ["unsigned", "witnessed", "unsigned"]
    assert [lead.post("keys", {"pem": PEM, "name": "build-07"}).status_code for _ in range(2)] == [201, 200]
    assert levels(agent) == ["signed", "witnessed", "unsigned"]
    assert lead.send("DELETE", f"keys/{KEYID}").json()["revoked_at"]
    assert levels(agent) == ["unsigned"] * 3
    assert lead.post("keys", {"pem": PEM}).json()["code"] == "key_revoked"
    assert stranger.get(f"keys/{KEYID}").json()["revoked_at"] is None


@pytest.mark.parametrize("pem", [PEM.replace("\n", "\r\n"), PEM.replace("\n", " "), f"\ufeffThe build machine:\n{PEM}"])
def test_a_key_is_read_however_it_was_pasted(lead, pem):
    assert lead.post("keys", {"pem": pem}).json()["keyid"] == KEYID


@pytest.mark.parametrize("pem", ["", KEYID, PEM[:40], PEM * 2, PEM.replace("PUBLIC", "PRIVATE"), None, 7])
def test_what_is_not_one_public_key_is_refused(lead, pem):
    answer = lead.post("keys", {"pem": pem})
    assert (answer.status_code, answer.json()["field"], lead.team.keys.count()) == (422, "pem", 0)


def test_a_list_costs_no_query_for_each_runs_key(agent, django_assert_max_num_queries):
    for _ in range(12):
        agent.push(signed_seal())
    agent.seal(plain_seal())
    with django_assert_max_num_queries(6):
        agent.get("seals")
