"""The part of a form that names a person, with a password if they have no account yet."""

from typing import Any

from django import forms
from django.conf import settings
from django.contrib.auth.models import User
from django.contrib.auth.password_validation import validate_password
from django.contrib.auth.validators import UnicodeUsernameValidator

from teams import people


class PersonForm(forms.Form):
    """Finds an account by its name, or makes one."""

    name = forms.CharField(max_length=150, validators=[UnicodeUsernameValidator()])
    password = forms.CharField(
        required=False,
        strip=False,
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
        help_text="Only for someone who has no account yet. They can change it.",
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if settings.SSO_ONLY:
            del self.fields["password"]

    def clean_name(self) -> str:
        name = str(User.normalize_username(self.cleaned_data["name"]))
        account = people.account_like(name)
        if account and account.username != name:
            raise forms.ValidationError(f"There is an account named {account.username}. Use that spelling, or another.")
        return name

    def clean(self) -> None:
        name = self.cleaned_data.get("name", "")
        password = self.cleaned_data.get("password", "")
        if User.objects.filter(username=name).exists():
            if password:
                advice = "Make sure that it is theirs, and then leave the password empty."
                self.add_error("password", f"This name has an account, which any team may have made. {advice}")
        elif name and settings.SSO_ONLY:
            self.add_error("name", "Nobody has this account. A person gets theirs when they first sign in.")
        elif name and not password:
            self.add_error("name", "Nobody has this account. Check its spelling, or give a password to make it.")
        elif name:
            try:
                validate_password(password)
            except forms.ValidationError as error:
                self.add_error("password", error)

    def account(self) -> User:
        """Returns the account that a valid form names, and makes it if it is new."""
        name = self.cleaned_data["name"]
        if self.cleaned_data.get("password"):
            return User.objects.create_user(name, password=self.cleaned_data["password"])
        return User.objects.get(username=name)
