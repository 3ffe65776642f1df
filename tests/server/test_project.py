import pytest
from django.core.management import call_command
from drf_spectacular.validation import validate_schema

from seals.storage.objects import object_store


@pytest.mark.django_db
def test_the_migrations_match_the_models():
    call_command("makemigrations", "--check", "--dry-run")


def test_the_openapi_document_is_valid_and_public(client, capsys):
    document = client.get("/api/v1/schema").json()
    validate_schema(document)
    assert {"/api/v1/seals", "/api/v1/seals/{id}/reruns", "/api/v1/teams/{team}/metrics"} <= set(document["paths"])
    assert capsys.readouterr().err == ""
    for route, operations in document["paths"].items():
        for method, operation in operations.items():
            assert operation["security"] == [{"token": []}], (method, route)


def test_health_names_the_part_that_is_down(team, client, monkeypatch):
    assert client.get("/healthz").json() == {"status": "ok", "database": "ok", "store": "ok"}

    def down():
        raise OSError("down")

    monkeypatch.setattr(object_store(), "check", down)
    answer = client.get("/healthz")
    assert (answer.status_code, answer.json()["store"]) == (503, "down")


@pytest.mark.django_db
def test_every_answer_carries_a_strict_policy(client):
    for url in ("/login/", "/nothing/", "/static/sealcase/base.css", "/api/v1/seals"):
        policy = client.get(url)["Content-Security-Policy"]
        assert policy.startswith("default-src 'self'")
        assert "unsafe" not in policy


@pytest.mark.parametrize("url", ["/login/", "/api/v1/seals"])
def test_an_unknown_host_name_is_told_the_setting(client, url):
    answer = client.get(url, headers={"Host": "elsewhere.invalid"})
    assert answer.status_code == 400
    assert b"SEALCASE_ALLOWED_HOSTS" in answer.content


@pytest.mark.parametrize("host", ["10.1.2.3:8000", "[fd00::7]:8000", "web_1.internal"])
def test_probes_and_scrapers_may_call_by_address(team, client, settings, host):
    settings.METRICS_TOKEN = "for-the-scraper"
    assert client.get("/healthz", headers={"Host": host}).status_code == 200
    assert client.get("/metrics", headers={"Host": host, "Authorization": "Bearer for-the-scraper"}).status_code == 200
    assert client.get("/metrics", headers={"Host": host}).status_code == 401
    assert client.get("/api/v1/teams/pricing/metrics", headers={"Host": host}).status_code == 400
