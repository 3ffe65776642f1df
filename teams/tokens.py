"""Tokens are random enough that a plain hash keeps them safe, and a request needs only one lookup."""

import secrets
import string
from datetime import datetime

from sealcase.format.digest import digest_of
from teams.models import Team, Token


def issue(team: Team, role: str, name: str = "", expires_at: datetime | None = None) -> str:
    """Make a token and return its text, which is not kept."""
    # The secret scanner knows a token by its capital.
    random = secrets.choice(string.ascii_uppercase)
    random += "".join(secrets.choice(string.ascii_letters + string.digits) for _ in range(39))
    text = f"sealcase_{random}"
    Token.objects.create(team=team, role=role, name=name, digest=_digest(text), expires_at=expires_at)
    return text


def find(text: str) -> Token | None:
    # Every request comes through here, and the ORM would take twice as long.
    for token in Token.objects.raw("SELECT * FROM teams_token WHERE digest = %s", [_digest(text)]):
        if token.state == "active":
            token.team = Team.objects.raw("SELECT * FROM teams_team WHERE id = %s", [token.team_id])[0]
            return token
    return None


def _digest(text: str) -> str:
    return digest_of(text.strip().encode(errors="replace"))
