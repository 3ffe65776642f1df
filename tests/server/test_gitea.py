"""A pull request on a real Gitea, which the gate's status first blocks and then lets through."""

from tests.server.test_gate import TESTS, agent_of, commit, server  # noqa: F401
from tests.services.deployment import Machine
from tests.services.gitea import gitea
from tests.services.processes import wait_for

REPOSITORY = "repos/acme/shop"


def test_a_pull_request_merges_only_with_a_receipt(server, tmp_path):  # noqa: F811
    agent = agent_of(server, "forge", tmp_path)
    lead = server.team("forge", "lead")
    assert lead.call("POST", "keys", agent.sealcase("key", "--json").stdout.encode())[0] == 201
    with gitea("acme") as forge:
        assert forge.call("POST", "user/repos", {"name": "shop", "default_branch": "main"})[0] == 201
        remote = forge.url.replace("://", f"://acme:{forge.token}@") + "/acme/shop.git"
        agent.run("git", "remote", "add", "origin", remote)
        commit(agent)
        agent.run("git", "push", "-q", "origin", "main", "change")
        rule = {"rule_name": "main", "enable_status_check": True, "status_check_contexts": ["sealcase"]}
        assert forge.call("POST", f"{REPOSITORY}/branch_protections", rule)[0] == 201
        request = {"title": "Mend the total", "base": "main", "head": "change"}
        wait_for(lambda: forge.call("POST", f"{REPOSITORY}/pulls", request)[0] == 201, "Gitea to see the branches")

        runner = Machine(tmp_path / "runner", server.team("forge", "auditor"))
        runner.run("git", "clone", "-q", "--branch", "change", remote, ".")
        runner.variables |= {"GITHUB_API_URL": f"{forge.url}/api/v1", "GITHUB_REPOSITORY": "acme/shop"}

        def check(token=forge.token):
            runner.variables["GITEA_TOKEN"] = token
            return runner.sealcase("check", "--base", "origin/main", "--status", check=False)

        def status():
            (only,) = forge.call("GET", f"{REPOSITORY}/commits/change/status")[1]["statuses"]
            return only

        def merge():
            def answer():
                code, said = forge.call("POST", f"{REPOSITORY}/pulls/1/merge", {"Do": "merge"})
                return None if "try again later" in str(said) else (code, said)

            return wait_for(answer, "Gitea to look for conflicts")

        assert check().returncode == 2
        assert (status()["context"], status()["status"]) == ("sealcase", "failure")
        assert "status checks" in merge()[1]["message"]

        seal = lead.get(f"seals/{agent.seal('--', *TESTS)}")["sealcase"]
        assert seal["source"] == {"repository": "127.0.0.1/acme/shop", "branch": "change", "pull_request": None}
        refused = check("0" * 40)
        assert refused.returncode == 125
        assert "answered 401" in refused.stderr
        assert check().returncode == 0
        assert (status()["status"], status()["target_url"]) == ("success", seal["url"])
        assert merge() == (200, None)
