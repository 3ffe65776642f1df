"""Read the server's pages and downloads in tests."""

import csv
import html
import io
import re


def text_of(client, url, follow=False):
    answer = client.get(url, follow=follow)
    assert answer.status_code == 200, answer.content
    return answer.content.decode()


def bytes_of(client, url):
    answer = client.get(url)
    assert answer.status_code == 200, answer.content
    return answer.getvalue()


def table_of(data):
    return list(csv.DictReader(io.StringIO(data.decode("utf-8-sig"), newline="")))


def secret_of(answer):
    assert answer["Cache-Control"] == "no-store"
    return html.unescape(re.search(r'class="secret[^>]*>([^<]+)', answer.content.decode())[1])


def share(lead, run, days=7):
    return secret_of(lead.post(f"{run.get_absolute_url()}share/", {"days": days})).removeprefix("http://testserver")
