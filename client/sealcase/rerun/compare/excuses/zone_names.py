"""Lists the short names of time zones, which tell a zone from a word such as `POST` that follows a time."""

# Those of the time zone database, and the commonest of Java's own. A few name more than one zone.
_NAMES_BY_HOURS = {
    -11: b"SST",
    -10: b"HST",
    -9: b"AKST HDT",
    -8: b"AKDT PST",
    -7: b"MST PDT",
    -6: b"CST MDT",
    -5: b"CDT COT CST EST PET",
    -4: b"AST CDT CLT EDT VET",
    -3.5: b"NST",
    -3: b"ADT ART BRT CLST UYT",
    -2.5: b"NDT",
    0: b"GMT UTC WET",
    1: b"BST CET IST MET WAT WEST",
    2: b"CAT CEST EET IST MEST SAST",
    3: b"AST EAT EEST IDT MSK TRT",
    3.5: b"IRST",
    4: b"GST",
    5: b"PKT",
    5.5: b"IST",
    5.75: b"NPT",
    6: b"BDT",
    7: b"ICT WIB",
    8: b"AWST CST HKT MYT PHT PST SGT WITA",
    9: b"JST KST WIT",
    9.5: b"ACST",
    10: b"AEST ChST",
    10.5: b"ACDT",
    11: b"AEDT",
    12: b"NZST",
    13: b"NZDT",
}
ZONE_NAME = rb"(?:%b)\b" % b"|".join(b" ".join(_NAMES_BY_HOURS.values()).split())


def offsets_named(word: bytes) -> list[int]:
    """Returns the zones that a word may name, in seconds east of UTC."""
    return [int(hours * 3600) for hours, names in _NAMES_BY_HOURS.items() if word in names.split()]
