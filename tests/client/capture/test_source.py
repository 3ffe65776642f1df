import json

import pytest

from sealcase.format.documents.parse import parse_seal
from sealcase.format.predicate import Source
from sealcase.format.source import repository_name
from sealcase.workspace.source import find_source
from tests.client.desk import every_stored_byte

SHOP = "example.com/acme/shop"


@pytest.mark.parametrize(
    ("remote", "name"),
    [
        ("https://example.com/acme/shop.git", SHOP),
        ("https://Example.COM/acme/shop/\n", SHOP),
        ("http://bot:p@ss@example.com:3000/acme/shop.git?token=1", SHOP),
        ("git@example.com:acme/shop.git", SHOP),
        ("example.com:/acme/shop", SHOP),
        ("ssh://git@example.com:2222/acme/shop.git", SHOP),
        (SHOP, SHOP),
        ("git@example.com:acme/web/Shop.git", "example.com/acme/web/Shop"),
        ("/srv/git/acme/shop.git", None),
        ("../acme/shop.git", None),
        ("file:///srv/acme/shop", None),
        ("C:/acme/shop", None),
        ("https://example.com/", None),
        ("", None),
    ],
)
def test_every_spelling_of_a_remote_gives_one_name(remote, name):
    assert repository_name(remote) == name


ACTIONS = {"GITHUB_SERVER_URL": "https://example.com", "GITHUB_REPOSITORY": "acme/shop"}
GITLAB = {"GITLAB_CI": "true", "CI_PROJECT_URL": "https://example.com/acme/shop"}
MERGE_REQUEST = {"CI_MERGE_REQUEST_SOURCE_BRANCH_NAME": "fix", "CI_MERGE_REQUEST_IID": "7"}
REMOTE = "git@example.com:acme/shop.git"


@pytest.mark.parametrize(
    ("variables", "branch", "number"),
    [
        (ACTIONS | {"GITHUB_REF": "refs/heads/team/fix", "GITHUB_HEAD_REF": ""}, "team/fix", None),
        (ACTIONS | {"GITHUB_REF": "refs/pull/7/merge", "GITHUB_HEAD_REF": "fix"}, "fix", 7),
        (ACTIONS | {"GITHUB_REF": "refs/tags/v1"}, None, None),
        (GITLAB | {"CI_COMMIT_BRANCH": "main"}, "main", None),
        (GITLAB | {"CI_COMMIT_TAG": "v1", "CI_COMMIT_REF_NAME": "v1"}, None, None),
        (GITLAB | MERGE_REQUEST, "fix", 7),
        ({"BUILDKITE": "true", "BUILDKITE_REPO": REMOTE, "BUILDKITE_PULL_REQUEST": "false"}, None, None),
        ({"CIRCLECI": "true", "CIRCLE_REPOSITORY_URL": REMOTE, "CIRCLE_PULL_REQUEST": "https://a/pull/7"}, None, 7),
        ({"JENKINS_URL": "x", "GIT_URL": REMOTE, "BRANCH_NAME": "PR-7", "CHANGE_BRANCH": "fix"}, "fix", None),
    ],
)
def test_ci_says_where_a_run_belongs(variables, branch, number):
    assert find_source(None, variables) == Source(SHOP, branch, number)


@pytest.mark.parametrize(("event", "number"), [('{"pull_request": {"number": 7}}', 7), ("{}", None), ("[", None)])
def test_the_event_names_the_pull_request_when_the_ref_is_the_bases(tmp_path, event, number):
    (tmp_path / "event.json").write_text(event)
    variables = {
        "GITHUB_REF": "refs/heads/main",
        "GITHUB_HEAD_REF": "fix",
        "GITHUB_EVENT_PATH": f"{tmp_path}/event.json",
    }
    assert find_source(None, ACTIONS | variables) == Source(SHOP, "fix", number)


def test_a_seal_names_its_remote_and_branch_but_not_the_remotes_token(desk):
    assert desk.seal("true").predicate.source is None
    desk.write(a_txt="a")
    desk.commit()
    desk.sh("git checkout -qb fix; git remote add backup /srv/shop")
    assert desk.seal("true").predicate.source == Source(None, "fix")
    desk.sh("git remote add origin https://bot:Zx81kQ94mmPa7Tt2@example.com/acme/shop.git")
    assert desk.seal("true").predicate.source == Source(SHOP, "fix")
    assert SHOP in desk.sealcase("show", "last").stdout
    desk.sh("git checkout -q --detach")
    assert desk.seal("true").predicate.source == Source(SHOP)
    assert desk.seal("true", env=GITLAB | MERGE_REQUEST).predicate.source == Source(SHOP, "fix", 7)
    assert b"Zx81kQ94mmPa7Tt2" not in every_stored_byte(desk.store)


@pytest.mark.parametrize("command", ["command", "entry_command"])
@pytest.mark.parametrize(
    ("posted", "source"),
    [
        ({"repository": REMOTE, "branch": "refs/heads/fix ", "pull_request": "#7"}, Source(SHOP, "fix", 7)),
        ({"pull_request": 7.0}, Source(pull_request=7)),
        ({"repository": "shop", "branch": 3, "pull_request": 2**40}, Source("shop")),
        ({"pull_request": True, "file": "a.csv"}, None),
        ("nightly", None),
    ],
)
def test_a_plain_source_is_read_as_far_as_it_fits(command, posted, source):
    assert parse_seal(json.dumps({command: "true", "source": posted}).encode()).predicate.source == source
