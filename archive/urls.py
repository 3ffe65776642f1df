"""The routes of the pages that show runs, and of what a lead does to them."""

from django.urls import include, path

from archive import admin, compare
from archive.export import files
from archive.lists import bulk, figure, overview, queue, search
from archive.members.page import Members
from archive.recording import masks
from archive.recording import pages as recording_pages
from archive.run import actions, pages, story
from archive.sessions import pages as session_pages
from archive.sign_on import views as sign_on
from archive.sign_on.page import Groups
from sealcase_web.pages import private_page

# A share link opens every page in this list, to a visitor without an account.
_RUN_PAGES = [
    path("", pages.run_detail, name="run"),
    path("seal/", pages.download_seal),
    path("bundle/", pages.download_bundle),
    path("proof/", pages.download_proof),
    path("files/<area>/", pages.files),
    path("reads/", pages.files_read),
    path("reruns/<uid>/", pages.rerun_detail, name="rerun"),
    path("story/", story.story_detail),
    path("recording/", recording_pages.recording_detail, name="recording"),
    path("recording/<int:number>/", recording_pages.step_detail, name="recording_step"),
]

urlpatterns = [
    path("teams/<slug:team>/", overview.team_overview, name="team"),
    path("teams/<slug:team>/figures/<name>/", figure.figure_list, name="figure"),
    path("teams/<slug:team>/queue/", queue.review_queue, name="queue"),
    path("teams/<slug:team>/queue/act/", bulk.act_in_bulk, name="in_bulk"),
    path("teams/<slug:team>/runs/", search.run_list, name="runs"),
    path("teams/<slug:team>/runs.csv", search.runs_csv, name="runs_csv"),
    path("teams/<slug:team>/runs.zip", search.runs_evidence, name="runs_evidence"),
    path("teams/<slug:team>/runs/<id>/", include(_RUN_PAGES)),
    path("teams/<slug:team>/runs/<id>/resolve/", actions.resolve),
    path("teams/<slug:team>/runs/<id>/reruns/", actions.ask_for_rerun),
    path("teams/<slug:team>/runs/<id>/witnesses/", actions.ask_for_witness),
    path("teams/<slug:team>/runs/<id>/share/", actions.share),
    path("teams/<slug:team>/runs/<id>/hold/", actions.hold),
    path("teams/<slug:team>/runs/<id>/purge/", actions.purge_run),
    path("teams/<slug:team>/sessions/", session_pages.session_list, name="sessions"),
    path("teams/<slug:team>/sessions/<path:id>/", session_pages.session_detail, name="session"),
    path("teams/<slug:team>/compare/", compare.compare, name="compare"),
    path("teams/<slug:team>/files/<sha256>/", files.download_file, name="download_file"),
    path("teams/<slug:team>/settings/members/", Members.as_view(), name="members"),
    path("teams/<slug:team>/settings/masks/", masks.Masks.as_view(), name="masks"),
    path("shared/<secret>/", include((_RUN_PAGES, "shared"))),
    path("teams/<slug:team>/settings/groups/", Groups.as_view(), name="groups"),
    path("login/sso/", sign_on.start, name="sign_on"),
    path("login/sso/callback/", sign_on.callback, name="sign_on_callback"),
    path("login/sso/connect/", private_page(sign_on.Connect.as_view()), name="sign_on_connect"),
    path("admin/", admin.all_teams, name="admin_teams"),
    path("admin/teams/<slug:team>/", admin.one_team, name="admin_team"),
    path("admin/audit/", admin.server_trail, name="admin_trail"),
    path("recordings/<id>/", recording_pages.short_link),
    path("recordings/<id>/<int:number>/", recording_pages.short_link),
]
