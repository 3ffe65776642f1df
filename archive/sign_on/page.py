"""The settings page on which a team gives its roles to the provider's groups."""

from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect

from archive.members.page import ROLES, require_a_lead
from archive.sign_on.groups import apply_to_members
from sealcase_web.confirming import Question, confirm
from sealcase_web.forms import TextField, find_row
from sealcase_web.problems import Problem
from teams import audit
from teams.models import Action, Identity, Role
from teams.pages.settings import SettingsPage


class GroupForm(forms.Form):
    """Gives a role to everyone in a group."""

    group = TextField(max_length=200, help_text="Exactly as the provider sends it. Some send an id, and not a name.")
    role = forms.ChoiceField(choices=ROLES)


class Groups(SettingsPage):
    """Lists the groups that have a role in the team, and adds and removes them."""

    template_name = "settings/groups.html"
    form_class = GroupForm
    buttons = ("remove",)

    def context(self) -> dict[str, Any]:
        own = Identity.objects.filter(user=self.member.user).values_list("groups", flat=True).first()
        return {"groups": self.team.group_roles.order_by("group"), "own_groups": own, "is_on": settings.OIDC_ISSUER}

    def form_valid(self, form: GroupForm) -> HttpResponse:
        group, role = form.cleaned_data["group"], form.cleaned_data["role"]
        earlier = self.team.group_roles.filter(group=group).first()
        if earlier:
            raise Problem(409, "exists", f"It has the role {earlier.role} already. Remove it first.", field="group")
        self.team.group_roles.create(group=group, role=role)
        return self._apply(f"Everyone in the group {group} is now {role}.")

    def on_remove(self, number: str) -> HttpResponse:
        grant = find_row(self.team.group_roles.all(), number, "group")
        names = self.team.memberships.filter(group=grant.group).values_list("user__username", flat=True)
        holders = ", ".join(sorted(names))
        consequences = [f"The role ends at once for: {holders}." if holders else "Nobody has a role through it."]
        if grant.role == Role.LEAD:
            consequences.append("Whoever stops being a lead by this loses the tokens and share links that they made.")
        confirm(self.request, Question(f"Take the role {grant.role} from {grant.group}?", consequences, "Remove"))
        grant.delete()
        return self._apply(f"The group {grant.group} no longer has a role.")

    def _apply(self, message: str) -> HttpResponse:
        audit.record(self.team, self.actor, Action.CHANGED, "groups", message)
        apply_to_members(self.team)
        require_a_lead(self.team)
        if self.team.memberships.filter(pk=self.member.pk).exists():
            return self.done(message)
        messages.success(self.request, message)
        return redirect("/")
