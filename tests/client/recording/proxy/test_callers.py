import os
import socket
import subprocess

import pytest

from sealcase.recording.proxy.callers import is_ours

NOBODY = 65534
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can make another user's socket")


def strangers_socket():
    os.seteuid(NOBODY)
    try:
        return socket.socket()
    finally:
        os.seteuid(0)


def test_a_closed_caller_is_unknown():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        with socket.create_connection(listener.getsockname()):
            served, _ = listener.accept()
            assert is_ours(served, if_closed=False)
        with served:
            assert not is_ours(served, if_closed=False)
            assert is_ours(served, if_closed=True)


@as_root
def test_the_proxy_hangs_up_on_another_user(start):
    _, port = start()
    with strangers_socket() as client:
        client.settimeout(30)
        client.connect(("127.0.0.1", port))
        assert client.recv(1) == b""


@as_root
def test_a_process_of_the_run_may_be_another_user():
    with socket.create_server(("127.0.0.1", 0)) as listener, strangers_socket() as client:
        client.connect(listener.getsockname())
        served, _ = listener.accept()
        with served, subprocess.Popen(["cat"], stdin=subprocess.PIPE, pass_fds=[client.fileno()]):
            assert is_ours(served, if_closed=False)
