"""What differs where a run is sealed in a container: its files lie in an overlay, and any port is free to use."""

import shlex
import subprocess
from pathlib import Path

import pytest

from tests.client.desk import SEALCASE


def seal_in_overlay(desk, script):
    """Seals a line while `image` shows the folder `lower`, as a container's root shows its image."""
    lower, upper, work, image = (desk.folder / name for name in ("lower", "upper", "work", "image"))
    for folder in (upper, work, image):
        folder.mkdir()
    mount = f"mount -t overlay -o userxattr,lowerdir={lower},upperdir={upper},workdir={work} overlay {image}"
    run = shlex.join([*SEALCASE, "run", "--", "sh", "-ec", script])
    command = ["unshare", "-rm", "sh", "-c", f"{mount} || exit 77; {run}"]
    done = subprocess.run(command, cwd=desk.project, env=desk.variables, input=b"", capture_output=True)
    if done.returncode == 77 or done.stderr.startswith(b"unshare:"):
        pytest.skip("this user can't mount an overlay here")
    assert done.returncode == 0, done.stderr.decode()
    return desk.last()


@pytest.mark.parametrize("write", ["echo 1 > ../image/var/app/state", "mkdir ../image/var/app/spool"])
def test_a_folder_of_the_image_is_there_again_though_a_write_gave_it_a_new_birth_time(desk, write):
    (desk.folder / "lower/var/app").mkdir(parents=True)
    seal = seal_in_overlay(desk, f"{write}; echo done")
    assert desk.rerun(seal).verdict == "reproduced"


def test_a_run_that_listened_on_a_low_port_may_do_so_again(desk):
    setting = Path("/proc/sys/net/ipv4/ip_unprivileged_port_start")
    before = setting.read_text()
    listen = "import socket; socket.create_server(('0.0.0.0', 80)); print('up')"
    command = ["unshare", "-rn", *SEALCASE, "run", "--", "python", "-c", listen]
    done = subprocess.run(command, cwd=desk.project, env=desk.variables, input=b"", capture_output=True)
    if done.stderr.startswith(b"unshare:"):
        pytest.skip("this user can't make a network here")
    assert done.stdout == b"up\n", done.stderr.decode()
    assert desk.rerun(desk.last()).verdict == "reproduced"
    assert setting.read_text() == before
    assert not desk.seal(shlex.join(["python", "-c", listen.replace("80", "0")])).predicate.bound_low_port
