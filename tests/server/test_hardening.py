import subprocess

from tests.services.deployment import PROGRAMS
from tests.services.processes import clean_environment


def test_the_deployment_check_is_clean_behind_tls(tmp_path):
    variables = clean_environment(tmp_path, SEALCASE_PUBLIC_URL="https://sealcase.test")
    command = [PROGRAMS / "sealcase-server", "check", "--deploy", "--fail-level", "WARNING"]
    done = subprocess.run(command, env=variables, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_a_public_address_without_a_scheme_is_refused_rather_than_served_without_tls(tmp_path):
    variables = clean_environment(tmp_path, SEALCASE_PUBLIC_URL="sealcase.test")
    done = subprocess.run([PROGRAMS / "sealcase-server", "check"], env=variables, capture_output=True, text=True)
    assert (done.returncode, "SEALCASE_PUBLIC_URL must look like" in done.stderr) == (64, True)
