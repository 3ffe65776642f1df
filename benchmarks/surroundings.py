"""Writes the shell lines that give a task's machine its mounts and its network. They run in its top folder."""

import posixpath
import shlex
from collections.abc import Mapping

_ONTO_ITSELF = "mount --bind {path} {path}"
_MOUNTING = {
    "writable": _ONTO_ITSELF,
    "read_only": _ONTO_ITSELF,
    "no_programs": _ONTO_ITSELF,
    # Another file system with the same files. What the run writes there is gone afterwards.
    "tmpfs": "mount -t tmpfs tmpfs mnt; cp -aT {path} mnt; mount --move mnt {path}",
}
_MOUNT_OPTIONS = {"read_only": "ro", "no_programs": "noexec"}

# The cable's other end lies in a namespace with nothing else in it, so no packet leaves the machine.
_PLUG_IN = """
touch run/nowhere
unshare --net sh -ec "mount --bind proc/self/ns/net run/nowhere
    ip link add cable up type veth peer name {name} netns $$"
ip link set {name} up
ip address add {address} dev {name}
ip route add default via {gateway}
"""
_NETWORKS = {
    # As Docker sets one up: without IPv6, and with the host's name at its own address.
    "container": "echo 1 > proc/sys/net/ipv6/conf/all/disable_ipv6"
    + _PLUG_IN.format(name="eth0", address="172.17.0.2/16", gateway="172.17.0.1")
    + "sed -i s/127.0.1.1/172.17.0.2/ etc/hosts",
    "laptop": _PLUG_IN.format(name="wlan0", address="192.168.1.23/24", gateway="192.168.1.1")
    + "ip address add fd00:1::23/64 dev wlan0 nodad",
}


def surroundings(mounts: Mapping[str, str], network: str | None, workspace: str) -> str:
    """A mount's relative path lies in the workspace."""
    lines = [_NETWORKS[network]] if network else []
    kinds = sorted((posixpath.normpath(posixpath.join(workspace, path)), kind) for path, kind in mounts.items())
    lines += [_MOUNTING[kind].format(path=shlex.quote(f".{path}")) for path, kind in kinds if path != "/"]
    # Only now, since a new mount takes the options of the one above it.
    for path, kind in kinds:
        if kind in _MOUNT_OPTIONS:
            lines.append(f"mount -o remount,bind,{_MOUNT_OPTIONS[kind]} {shlex.quote(f'.{path}')}")
    return "\n".join(lines)
