"""The settings page for a team's alerts."""

from typing import Any

from django import forms
from django.conf import settings
from django.core.validators import validate_email
from django.http import HttpResponse

from metrics.alerts import channels, events, webhook
from metrics.models import Channel
from sealcase_web.confirming import Question, confirm
from sealcase_web.forms import find_row
from sealcase_web.pages import render_secret
from sealcase_web.paging import page_of
from sealcase_web.problems import Problem
from teams.pages.settings import SettingsPage


class ChannelForm(forms.Form):
    """Describes a new channel. Its address says whether it is a webhook or a mailbox."""

    name = forms.CharField(max_length=100, required=False, help_text="It tells two webhooks on one host apart.")
    address = forms.CharField(max_length=2000, help_text="An e-mail address, or a webhook such as Slack's.")
    of_metrics = forms.BooleanField(label="When a metric crosses its target", required=False, initial=True)
    of_conclusions = forms.BooleanField(
        label="When a conclusion turns, or a claim is doubted", required=False, initial=True
    )

    def clean_address(self) -> str:
        address: str = self.cleaned_data["address"]
        if "/" in address or "@" not in address:
            try:
                webhook.parse(address)
            except ValueError as error:
                raise forms.ValidationError(str(error)) from None
            self.cleaned_data |= {"kind": Channel.Kind.WEBHOOK, "secret": webhook.new_secret()}
            return address
        validate_email(address)
        if not settings.EMAIL_HOST:
            raise forms.ValidationError("This server sends no e-mail until its operator sets SEALCASE_SMTP_URL.")
        self.cleaned_data["kind"] = Channel.Kind.EMAIL
        return address

    def clean(self) -> None:
        if not self.cleaned_data["of_metrics"] and not self.cleaned_data["of_conclusions"]:
            self.add_error("of_conclusions", "Tick at least one, or the channel would never hear of anything.")


class Alerts(SettingsPage):
    """Lists the team's channels and deliveries, and adds, tests and removes channels."""

    template_name = "settings/alerts.html"
    form_class = ChannelForm
    buttons = ("test", "remove")

    def context(self) -> dict[str, Any]:
        return {
            "channels": self.team.channels.order_by("pk"),
            "page": page_of(self.team.deliveries.all(), self.request),
            "has_address": bool(settings.PUBLIC_URL),
        }

    def on_test(self, number: str) -> HttpResponse:
        events.announce_test(find_row(self.team.channels.all(), number, "channel"), self.actor)
        return self.done("A test is on its way. The log below will say how it went.")

    def on_remove(self, number: str) -> HttpResponse:
        channel = find_row(self.team.channels.all(), number, "channel")
        consequence = "It gets no more alerts, nor those that await another attempt. This can't be undone."
        confirm(self.request, Question(f"Remove {channel}?", [consequence], "Remove"))
        channels.remove(channel, self.actor)
        return self.done("The channel is removed.")

    def form_valid(self, form: ChannelForm) -> HttpResponse:
        same = self.team.channels.filter(address=form.cleaned_data["address"]).first()
        if same:
            raise Problem(409, "duplicate", f"Alerts go there already, as {same}.", field="address")
        channel = channels.add(self.team, self.actor, **form.cleaned_data)
        if not channel.secret:
            return self.done(f"Alerts go to {channel}.")
        return render_secret(
            self.request,
            member=self.member,
            title=f"The secret of {channel}",
            secret=channel.secret,
            about="It signs each message, as Standard Webhooks does. Slack has no use for it.",
            back=self.request.path,
        )
