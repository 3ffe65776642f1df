"""The settings page for a team's people."""

from typing import Any

from django import forms
from django.contrib import messages
from django.contrib.auth.models import User
from django.http import HttpResponse
from django.shortcuts import redirect
from django.template.defaultfilters import pluralize

from archive.members.forms import PersonForm
from archive.members.grants import grants_of
from sealcase_web.confirming import Question, confirm
from sealcase_web.forms import find_row
from sealcase_web.problems import Problem
from sealcase_web.versions import require_unchanged
from teams import audit, people
from teams.models import Action, Membership, Role, Team
from teams.pages.settings import SettingsPage

ROLES = {role.value: role.label for role in (Role.AUDITOR, Role.LEAD)}


class MemberForm(PersonForm):
    """Adds a person to the team."""

    role = forms.ChoiceField(choices=ROLES)
    field_order = ["name", "role"]

    def __init__(self, *args: Any, team: Team, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._team = team

    def clean_name(self) -> str:
        account = people.account_like(User.normalize_username(self.cleaned_data["name"]))
        member = self._team.memberships.filter(user=account).first()
        if member:
            advice = "Change their role in the list above."
            raise forms.ValidationError(f"The team has {member.user.username} already, as {member.role}. {advice}")
        return super().clean_name()


def require_a_lead(team: Team, leaving: Membership | None = None) -> None:
    """Refuses a change after which nobody could manage the team."""
    leads = team.memberships.filter(role=Role.LEAD)
    if leaving:
        leads = leads.exclude(pk=leaving.pk)
    if not leads.exists():
        raise Problem(409, "last_lead", "A team needs a lead. Make someone else one first.")


class Members(SettingsPage):
    """Lists the team's people, adds and removes them, and changes their roles."""

    template_name = "settings/members.html"
    form_class = MemberForm
    buttons = ("member",)

    def context(self) -> dict[str, Any]:
        members = self.team.memberships.select_related("user__identity").order_by("user__username")
        return {"people": members, "roles": ROLES}

    def get_form_kwargs(self) -> dict[str, Any]:
        return super().get_form_kwargs() | {"team": self.team}

    def on_member(self, number: str) -> HttpResponse:
        """Changes the role of the person in one row, or removes them."""
        posted = self.request.POST
        member = find_row(self.team.memberships.all(), number, "member")
        name = member.user.username
        require_unchanged(posted.get("seen"), member.role, f"Another lead has made {name} {member.role} meanwhile.")
        role = None
        if "remove" not in posted:
            role = posted.get("role")
            if role not in ROLES:
                raise Problem(422, "invalid_field", "A person is an auditor or a lead.", field="role")
        if member.group and role not in (Role.LEAD, member.role):
            detail = f"{name} is here through the group {member.group}, and would be again at their next sign-in."
            raise Problem(409, "through_group", f"{detail} Take them out of the group, or take its role away.")
        if role == member.role:
            return self.done(f"{name} is {role} already.")
        ended = 0
        if role != Role.LEAD:
            require_a_lead(self.team, leaving=member)
            ended = self._end_grants(name, role)
        message = self._set_role(member.user, role)
        if ended:
            message += f" {ended} of the things that they made {pluralize(ended, 'was,were')} revoked."
        if role is None and member == self.member:
            # Whoever has left the team can no longer open this page.
            messages.success(self.request, message)
            return redirect("/")
        return self.done(message)

    def form_valid(self, form: MemberForm) -> HttpResponse:
        return self.done(self._set_role(form.account(), form.cleaned_data["role"]))

    def _end_grants(self, name: str, role: str | None) -> int:
        """Asks before a person is removed or steps down, and ends what is ticked of their grants. Returns how many."""
        grants = list(grants_of(self.team, name))
        if role and not grants:
            return 0
        consequences = ["They can no longer open its pages." if role is None else "They can no longer change anything."]
        if grants:
            consequences.append("What they made goes on working, and they may hold a copy, unless you end it here.")
        options = [grant.option for grant in grants]
        question = Question(f"Remove {name} from the team?", consequences, "Remove", options)
        if role:
            question = Question(f"Make {name} an {role}?", consequences, "Change the role", options)
        ticked = confirm(self.request, question)
        for grant in grants:
            if grant.option.name in ticked:
                grant.end(self.actor)
        return len(ticked)

    def _set_role(self, person: User, role: str | None) -> str:
        """Gives a person a role, or without one removes them. Returns a sentence that says so."""
        if role:
            people.give_role(self.team, person, role)
            message = f"{person.username} is now {role}."
        else:
            self.team.memberships.filter(user=person).delete()
            message = f"{person.username} has left the team."
        audit.record(self.team, self.actor, Action.CHANGED, "members", message)
        return message
