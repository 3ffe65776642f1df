"""Finds or makes the account of someone whom the provider vouches for.

An account is found by the provider's own id for the person and by nothing else. A name or an address that matches
another account's proves nothing, since any lead can make an account and many providers let people choose both.
"""

import re
from itertools import count
from typing import TYPE_CHECKING

from django.conf import settings
from django.contrib.auth.models import User
from django.db import transaction
from django.utils import timezone

from archive.sign_on.groups import follow_groups
from sealcase.format.digest import digest_of
from sealcase_web.problems import Problem
from teams import audit, people
from teams.models import Action, Identity

if TYPE_CHECKING:
    from archive.sign_on.provider import Person


@transaction.atomic
def sign_in(person: "Person", connecting: User | None = None) -> User:
    """Returns the person's account, with the roles that their groups give them today.

    `connecting` is an account whose password they have just given, and which becomes theirs at the provider.
    """
    # Hashed, since a subject may be long and hold anything. The issuer is in it: another may use the same subjects.
    key = digest_of(ascii((settings.OIDC_ISSUER, person.subject)).encode())
    identity = Identity.objects.select_for_update().filter(key=key).first()
    if connecting:
        identity = _connect(connecting, key, identity)
    elif identity is None:
        identity = Identity(key=key, user=User.objects.create_user(_free_name(person.wished_name)))
        audit.record(None, identity.user.username, Action.CHANGED, "accounts", "made by a first sign-in with SSO")
    if not identity.user.is_active:
        raise Problem(403, "forbidden", "This account is switched off.")
    identity.groups = person.groups
    identity.email = person.verified_email
    identity.signed_in_at = timezone.now()
    identity.save()
    follow_groups(identity)
    audit.record(None, identity.user.username, Action.SIGNED_IN, "accounts", f"with SSO {identity.email}".strip())
    return identity.user


def _connect(user: User, key: str, earlier: Identity | None) -> Identity:
    if earlier:
        # Its owner tried SSO before connecting, and got an account of their own. They have just proved both.
        other = earlier.user
        if other.is_staff or other.memberships.exclude(group__gt="", role_by_hand="").exists():
            detail = f"That sign-in belongs to the account {other.username}, which has roles of its own."
            raise Problem(409, "identity_in_use", detail)
        earlier.groups = []
        follow_groups(earlier)
        earlier.delete()
        User.objects.filter(pk=other.pk).update(is_active=False)
        audit.record(None, user.username, Action.CHANGED, "accounts", f"took the place of {other.username}")
    # A password would be a way in that never asks the provider about groups.
    user.set_unusable_password()
    user.save(update_fields=["password"])
    audit.record_everywhere(user, user.username, "connected their account to SSO, which ended its password")
    return Identity(key=key, user=user)


def _free_name(wished: str) -> str:
    stem = re.sub(r"[^\w.@+-]+", "-", User.normalize_username(wished)).strip("-")[:140] or "person"
    names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return next(name for name in names if people.account_like(name) is None)
