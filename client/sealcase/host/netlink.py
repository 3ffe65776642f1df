"""Asks the kernel for network interfaces, addresses and routes, in the messages of rtnetlink(7).

A helper uses it inside a sandbox's network, where it has neither `ip` nor any installed package.
"""

import os
import socket
import struct
from ipaddress import IPv4Address, IPv4Interface, IPv6Address, IPv6Interface

_HEADER = struct.Struct("IHHII")
_LINK = struct.Struct("BxHiII")
_ADDRESS = struct.Struct("BBBBI")
_ROUTE = struct.Struct("BBBBBBBBI")
_ATTRIBUTE = struct.Struct("HH")

# From the kernel's `linux/netlink.h`, `linux/rtnetlink.h`, `linux/if_link.h`, `linux/veth.h` and `linux/if_addr.h`.
_NLM_F_REQUEST_AND_ACK = 0x1 | 0x4
_NLM_F_CREATE = 0x400
_RTM_NEWLINK = 16
_RTM_NEWADDR = 20
_RTM_NEWROUTE = 24
_RT_TABLE_MAIN = 254
_RTPROT_BOOT = 3
_RT_SCOPE_LINK = 253
_RTN_UNICAST = 1
_RTA_DST = 1
_RTA_OIF = 4
_RTA_PREFSRC = 7
_IFF_UP = 1
_IFLA_IFNAME = 3
_IFLA_LINKINFO = 18
_IFLA_INFO_KIND = 1
_IFLA_INFO_DATA = 2
_VETH_INFO_PEER = 1
_IFA_LOCAL = 2
_IFA_FLAGS = 8
_IFA_F_NODAD = 0x2
_IFA_F_NOPREFIXROUTE = 0x200


def add_veth_pair(name: str, peer: str) -> None:
    """Makes two interfaces that are joined as by a cable. Both are down."""
    of_its_kind = _attribute(_IFLA_INFO_DATA, _attribute(_VETH_INFO_PEER, _named_link(peer)))
    kind = _attribute(_IFLA_LINKINFO, _attribute(_IFLA_INFO_KIND, b"veth\0") + of_its_kind)
    _request(_RTM_NEWLINK, _named_link(name) + kind, _NLM_F_CREATE)


def bring_up(name: str) -> None:
    _request(_RTM_NEWLINK, _LINK.pack(socket.AF_UNSPEC, 0, socket.if_nametoindex(name), _IFF_UP, _IFF_UP))


def bring_down(name: str) -> None:
    _request(_RTM_NEWLINK, _LINK.pack(socket.AF_UNSPEC, 0, socket.if_nametoindex(name), 0, _IFF_UP))


def add_address(name: str, address: IPv4Interface | IPv6Interface) -> None:
    """The address can be used at once. It gets no route to its neighbours, so a call to one fails without a wait."""
    family = socket.AF_INET if address.version == 4 else socket.AF_INET6
    message = _ADDRESS.pack(family, address.network.prefixlen, 0, 0, socket.if_nametoindex(name))
    message += _attribute(_IFA_LOCAL, address.packed)
    message += _attribute(_IFA_FLAGS, struct.pack("I", _IFA_F_NODAD | _IFA_F_NOPREFIXROUTE))
    _request(_RTM_NEWADDR, message, _NLM_F_CREATE)


def add_route(name: str, destination: IPv4Address | IPv6Address, source: IPv4Address | IPv6Address) -> None:
    """Leads one address through an interface, from one of that interface's own."""
    family = socket.AF_INET if destination.version == 4 else socket.AF_INET6
    kind = (_RT_TABLE_MAIN, _RTPROT_BOOT, _RT_SCOPE_LINK, _RTN_UNICAST)
    message = _ROUTE.pack(family, destination.max_prefixlen, 0, 0, *kind, 0)
    message += _attribute(_RTA_DST, destination.packed)
    message += _attribute(_RTA_OIF, struct.pack("I", socket.if_nametoindex(name)))
    message += _attribute(_RTA_PREFSRC, source.packed)
    _request(_RTM_NEWROUTE, message, _NLM_F_CREATE)


def _named_link(name: str) -> bytes:
    return _LINK.pack(socket.AF_UNSPEC, 0, 0, 0, 0) + _attribute(_IFLA_IFNAME, os.fsencode(name) + b"\0")


def _attribute(kind: int, value: bytes) -> bytes:
    padding = bytes(-len(value) % 4)
    return _ATTRIBUTE.pack(_ATTRIBUTE.size + len(value), kind) + value + padding


def _request(kind: int, message: bytes, flags: int = 0) -> None:
    header = _HEADER.pack(_HEADER.size + len(message), kind, flags | _NLM_F_REQUEST_AND_ACK, 0, 0)
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE) as kernel:
        kernel.send(header + message)
        (result,) = struct.unpack_from("i", kernel.recv(4096), _HEADER.size)
    if result:
        raise OSError(-result, os.strerror(-result))
