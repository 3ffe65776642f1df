"""Excuses what the machine chooses for a run: temporary names, memory addresses, ports and process ids."""

import re
from functools import partial

from sealcase.format.places import Places
from sealcase.format.text import TERMINAL_CODES, from_bytes, to_bytes
from sealcase.rerun.compare.excuses.tokens import Dropped, Excuse, Facing, Renaming

# No token may hold the end of a line.
_TERMINAL_CODES = TERMINAL_CODES.pattern.replace(b"[^", rb"[^\n")
# A frame of a progress bar that the next one draws over. How many there are depends on the machine's speed.
_OVERDRAWN = rb"\r[^\r\n]{0,200}?(?:\d%|it/s)[^\r\n]{0,400}(?=\r[^\r\n])"
_MEMORY_ADDRESS = (
    rb"0x(?:(?<= at 0x)[0-9a-fA-F]{6,16}"
    rb"|(?<!\w0x)(?:0000)?(?:7[0-9a-f]{11}|5[5-9a-f][0-9a-f]{10}|(?:ffff|aaaa)[0-9a-f]{8}|c000[0-9a-f]{6}))\b"
)
# Where `stat` says that a file lies.
_INODE = rb"^Device: \w+[,/]\w+\tInode: \d+"
# Python prints these addresses, of a mock and of a thread, in decimal.
_MOCK_ID = rb" id='\d{9,16}'>"
_THREAD_ID = rb", (?:started|stopped)(?: daemon)? \d{12,16}\)>"
_LOOPBACK_PORT = rb"(?:\b(?:127\.0\.0\.1|localhost|0\.0\.0\.0)(?::|', )|\[::1?\]:|\b(?:on|at) port:? )[3-6]\d{4}\b"
# The kernel gives out ports from here up.
_FIRST_CHOSEN_PORT = 32768
_PROCESS_ID = (
    rb"(?:\b(?:pid|PID|[Pp]rocess[ _][Ii][Dd])[\"']?(?: ?[:=] ?| )|\(node:)\d{1,7}\b"
    # As in a line of syslog: `10:00:00 host cron[812]: `.
    rb"|(?<=\d )(?:[\w.-]{1,64} ){0,2}[\w.-]{1,64}\[\d{1,7}(?=\]: )"
)
# As `mktemp` and Python's `tempfile` make them, in any folder.
_TEMPORARY_NAME = rb"tmp(?:(?<=/tmp)|(?<=/\.tmp))(?:-?[a-z0-9_]{8}|\.[A-Za-z0-9]{10})(?![\w-])"
# pip's hash of a wheel that it just built follows from the times in that. A wheel that is kept is compared itself.
_BUILT_WHEEL = rb"^  Created wheel for \S+: filename=\S+ size=\d+ sha256=[0-9a-f]{64}$"
_DIGITS = b"0123456789"


def terminal_excuses() -> list[Excuse]:
    return [Dropped("terminal", _TERMINAL_CODES), Dropped("terminal", _OVERDRAWN)]


def machine_excuses(places: Places) -> list[Excuse]:
    folders = b"|".join(re.escape(to_bytes(folder).removeprefix(b"/")) for folder in places.temp_folders)
    temporary_path = rb"/(?<![\w.-]/)(?:" + folders + rb")/[^\s'\"`()\[\]<>,;:|\\]{1,4096}"
    return [
        Facing("temporary_path", temporary_path, partial(_are_temporary, places)),
        Facing("temporary_path", _TEMPORARY_NAME, Renaming()),
        Facing("address", _MEMORY_ADDRESS, lambda old, new: True),
        Facing("address", _MOCK_ID, lambda old, new: True),
        Facing("address", _THREAD_ID, lambda old, new: old.split()[:-1] == new.split()[:-1]),
        Facing("address", _INODE, Renaming()),
        Facing("address", _LOOPBACK_PORT, _are_chosen_ports),
        Facing("container", _BUILT_WHEEL, lambda old, new: old[:-64] == new[:-64]),
        Facing("process_id", _PROCESS_ID, partial(_are_process_ids, Renaming())),
    ]


def _are_temporary(places: Places, old: bytes, new: bytes) -> bool:
    """Tells whether two paths name the same file in temporary folders, or are temporary names themselves."""
    tails = []
    for path in map(from_bytes, (old, new)):
        folder = places.temp_folder(path)
        if folder is None:
            return False
        _, _, below = path.removeprefix(f"{folder}/").partition("/")
        name = below.rpartition("/")[2]
        # Further down, a program chooses the names of its files, unless they are temporary once more.
        tails.append("" if re.match(r"\.?tmp|pytest-\d|popen-gw\d", name) else name)
    return tails[0] == tails[1]


def _are_chosen_ports(old: bytes, new: bytes) -> bool:
    return old[:-5] == new[:-5] and min(int(old[-5:]), int(new[-5:])) >= _FIRST_CHOSEN_PORT


def _are_process_ids(renaming: Renaming, old: bytes, new: bytes) -> bool:
    label = old.rstrip(_DIGITS)
    return label == new.rstrip(_DIGITS) and renaming(old.removeprefix(label), new.removeprefix(label))
