"""Excuses what the machine chooses for a run: temporary names, memory addresses and ports."""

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
    # As Python shows an object, or else of 48 bits. A shorter number after "at" may be an offset in a file.
    rb"0x(?:(?<= at 0x)(?:[0-9a-fA-F]{6,16}(?=>|, file |; (?:to|dead)| to \w+ at 0x)|[1-9a-f][0-9a-f]{11})"
    rb"|(?<!\w0x)(?:0000)?(?:7[0-9a-f]{11}|5[5-9a-f][0-9a-f]{10}|(?:ffff|aaaa)[0-9a-f]{8}|c000[0-9a-f]{6}))\b"
)
# Where `stat` says that a file lies.
_INODE = rb"^Device: \w+[,/]\w+\tInode: \d+"
# Python prints these addresses, of a mock and of a thread, in decimal.
_MOCK_ID = rb"Mock(?: (?:name|spec|spec_set)='[^'\n]{0,500}'){0,2} id='\d{9,16}'>"
_THREAD_ID = rb", (?:started|stopped)(?: daemon)? \d{12,16}\)>"
# In Go's stack traces. Each processor takes its numbers from a batch of its own.
_GOROUTINE_ID = rb"^goroutine \d{1,9}(?= \[.{1,200}\]:$)|^created by \S{1,500} in goroutine \d{1,9}$"
_LOOPBACK_PORT = (
    rb"(?:\b(?:127\.0\.0\.1|localhost|0\.0\.0\.0)(?::|', )|\[::1?\]:|\b(?:on|at) port:? "
    # A client's port, in a server's log.
    rb"|\b(?i:remote_?port)[\"']?(?:: ?|=))[3-6]\d{4}\b"
)
# The kernel gives out ports from here up.
_FIRST_CHOSEN_PORT = 32768
# As `mktemp` and Python's `tempfile` make them, in any folder.
_TEMPORARY_NAME = rb"tmp(?:(?<=/tmp)|(?<=/\.tmp))(?:-?[a-z0-9_]{8}|\.[A-Za-z0-9]{10})(?![\w-])"
# pip's hash of a wheel that it just built follows from the times in that. A wheel that is kept is compared itself.
_BUILT_WHEEL = rb"^  Created wheel for \S+: filename=\S+ size=\d+ sha256=[0-9a-f]{64}$"
# Go and Java put one into the name of a temporary file.
_RANDOM_NUMBER = re.compile(r"\d{7,20}")
# A name that differs only in these was chosen for what it says: a date or a month, or a decimal fraction.
_TELLING_NUMBER = re.compile(
    r"(?<!\d)(?:(?:19|20)\d\d[-_]?(?:0[1-9]|1[0-2])[-_]?[0-3]\d(?:[-_T]?\d{4}|[-_T]?\d{6})?"
    r"|(?:19|20)\d\d[-_](?:0[1-9]|1[0-2])|\d{1,3}\.\d+)(?!\d)"
)
_COUNT = re.compile(r"(?<!\d)\d{1,6}(?!\d)")
_MADE_UP = re.compile(r"\.?tmp|pytest-\d|popen-gw\d")
_TEST_FOLDER_OR_HASH = re.compile(r"test_\w*\d|[0-9a-f]{2}|[0-9a-f-]{8,}")
_LONG_WORD = re.compile(r"[a-z]+")
# No program that makes up a name gives one like these.
_PLAIN_WORD = re.compile(r"(?!tmp)(?:[a-z]{1,7}|[A-Z]{1,7}|[A-Z][a-z]{1,6})(?:\.[a-z]{1,5})?")


def terminal_excuses() -> list[Excuse]:
    return [Dropped("terminal", _TERMINAL_CODES), Dropped("terminal", _OVERDRAWN)]


def machine_excuses(places: Places) -> list[Excuse]:
    folders = b"|".join(re.escape(to_bytes(folder).removeprefix(b"/")) for folder in places.temp_folders)
    temporary_path = rb"/(?<![\w.-]/)(?:" + folders + rb")/[^\s'\"`()\[\]<>,;:|\\]{1,4096}"
    return [
        Facing("temporary_path", temporary_path, partial(_are_temporary, places)),
        Facing("temporary_path", _TEMPORARY_NAME, Renaming()),
        Facing("address", _MEMORY_ADDRESS, lambda old, new: True),
        Facing("address", _MOCK_ID, _differ_in_the_last_word),
        Facing("address", _THREAD_ID, _differ_in_the_last_word),
        Facing("address", _GOROUTINE_ID, _differ_in_the_last_word),
        Facing("address", _INODE, Renaming()),
        Facing("address", _LOOPBACK_PORT, _are_chosen_ports),
        Facing("container", _BUILT_WHEEL, lambda old, new: old[:-64] == new[:-64]),
    ]


def _are_temporary(places: Places, old: bytes, new: bytes) -> bool:
    """Tells whether two paths name the same file in temporary folders, or are temporary names themselves."""
    steps: list[list[str]] = []
    for path in map(from_bytes, (old, new)):
        folder = places.temp_folder(path)
        if folder is None:
            return False
        steps.append(path.removeprefix(f"{folder}/").split("/"))
    if len(steps[0]) != len(steps[1]):
        return False
    top, *below = zip(steps[0], steps[1], strict=True)
    if any(one != other and _are_chosen_names(one, other) for one, other in (top, *below)):
        return False
    if not below:
        return True
    *folders, (old_name, new_name) = below
    if any(one != other and _are_chosen_folders(one, other) for one, other in folders):
        return False
    # Further down, a program chooses the names of its files, unless they are temporary once more.
    if _MADE_UP.match(old_name) and _MADE_UP.match(new_name):
        return True
    if top[0] == top[1]:
        # In a folder with a fixed name, a long number in a file's name is as likely to be an order's as to be random.
        return old_name == new_name
    return _are_alike_but_for(_RANDOM_NUMBER, old_name, new_name)


def _are_chosen_names(old: str, new: str) -> bool:
    return all(map(_PLAIN_WORD.fullmatch, (old, new))) or _are_alike_but_for(_TELLING_NUMBER, old, new)


def _are_chosen_folders(old: str, new: str) -> bool:
    """Tells whether two folders below the top one, such as `checkpoint-500` and `checkpoint-900`, were chosen."""
    if _MADE_UP.match(old) or _TEST_FOLDER_OR_HASH.fullmatch(old):
        return False
    return all(map(_LONG_WORD.fullmatch, (old, new))) or _are_alike_but_for(_COUNT, old, new)


def _are_alike_but_for(number: re.Pattern[str], old: str, new: str) -> bool:
    return number.sub("0", old) == number.sub("0", new)


def _are_chosen_ports(old: bytes, new: bytes) -> bool:
    return old[:-5] == new[:-5] and min(int(old[-5:]), int(new[-5:])) >= _FIRST_CHOSEN_PORT


def _differ_in_the_last_word(old: bytes, new: bytes) -> bool:
    return old.split()[:-1] == new.split()[:-1]
