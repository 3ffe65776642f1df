"""Tells the logins that came by single sign-on from those that came by a password.

A session names its backend. So when either kind is switched off, its backend goes, and its logins end.
"""

from typing import Any

from django.contrib.auth.backends import ModelBackend


class SignOnBackend(ModelBackend):
    """Finds the account of a session that `archive.sign_on` began, and accepts no password."""

    def authenticate(self, *args: Any, **kwargs: Any) -> None:
        return None
