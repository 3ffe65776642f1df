"""Lists this machine's network interfaces with their addresses."""

import ipaddress
import socket
from collections import defaultdict
from collections.abc import Mapping
from functools import cache

from msgspec import structs

from sealcase.format.predicate import MAX_ADDRESSES, MAX_CARDS, NetworkCard
from sealcase.format.text import from_os


@cache
def network_cards() -> tuple[NetworkCard, ...]:
    """Returns those that are up and have an address, loopback too."""
    # It is slow to load, and most runs use no socket.
    import psutil

    try:
        flags = {name: state.flags.split(",") for name, state in psutil.net_if_stats().items()}
        listed = psutil.net_if_addrs()
    except OSError:
        # Some sandboxes refuse the question.
        return ()
    addresses = defaultdict(list)
    for label, entries in listed.items():
        for entry in entries:
            if entry.family in (socket.AF_INET, socket.AF_INET6) and entry.netmask:
                # A further address may have a label such as `eth0:1`.
                addresses[label.partition(":")[0]].append(_with_prefix(entry.address, entry.netmask))
    cards = [
        NetworkCard(from_os(name), tuple(own[:MAX_ADDRESSES]), unplugged="running" not in flags[name])
        for name, own in addresses.items()
        if "up" in flags.get(name, ())
    ]
    return tuple(cards[:MAX_CARDS])


def with_routes(card: NetworkCard, routes: Mapping[str, str]) -> NetworkCard:
    """Adds those of the routes that begin at one of a card's addresses."""
    own = {address.partition("/")[0] for address in card.addresses}
    through_it = [(destination, source) for destination, source in routes.items() if source in own]
    return structs.replace(card, routes=dict(through_it[:MAX_ADDRESSES]))


def is_this_machine(host: str) -> bool:
    """Tells whether what is sent to an IP address stays here."""
    address = ipaddress.ip_address(host)
    if address.is_loopback or address.is_unspecified:
        return True
    return any(own.startswith(f"{address}/") for card in network_cards() for own in card.addresses)


def _with_prefix(address: str, netmask: str) -> str:
    """Writes an address as `192.168.1.23/24`. One that is local to its link comes with `%` and the card's name."""
    prefix = int(ipaddress.ip_address(netmask)).bit_count()
    return f"{ipaddress.ip_address(address.partition('%')[0])}/{prefix}"
