"""Says which of a repository's own settings a seal keeps, and which of those a restored workspace gets.

Both are allow-lists. What may hold a credential is in neither: `credential`, `http`, `url`, `sendemail`, SSH commands,
and the sections of other tools. Nor is what describes the files in `.git`, since we write those ourselves.
"""

import re

Setting = tuple[str, str]
"""A key and its value."""

_SUBSECTION = r"[\w./@+-]+"
_SAFE = (
    r"core\.(?:filemode|logallrefupdates|autocrlf|eol|safecrlf|ignorecase|symlinks|quotepath|abbrev|whitespace"
    r"|excludesfile|sparsecheckout|sparsecheckoutcone|precomposeunicode|trustctime|checkstat)"
    r"|user\.(?:name|email)|status\.\w+"
    r"|diff\.(?:renames|algorithm|noprefix|context|mnemonicprefix|ignoresubmodules)"
    rf"|remote\.{_SUBSECTION}\.(?:url|fetch)|branch\.{_SUBSECTION}\.(?:remote|merge)"
    rf"|submodule\.{_SUBSECTION}\.(?:url|active)"
)
_SECTIONS_FOR_RERUNS = (
    "add advice alias am apply blame branch checkout clean color column commit diff feature fetch filter format gc grep"
    " i18n index init log mailmap merge notes pager pretty pull push rebase rerere stash submodule tag trailer"
    " versionsort"
)
_FOR_RERUNS = (
    rf"(?:{_SECTIONS_FOR_RERUNS.replace(' ', '|')})\.{_SUBSECTION}"
    r"|core\.(?:bare|hookspath|editor|pager|attributesfile|commentchar|untrackedcache)|sequence\.editor"
    rf"|remote\.{_SUBSECTION}\.(?:pushurl|push|prune|tagopt)|remote\.pushdefault|lfs\.repositoryformatversion"
)


def is_safe_setting(key: str) -> bool:
    """Tells whether a setting can't make git run a program. A person will run git in a restored workspace."""
    return re.fullmatch(_SAFE, key) is not None


def is_setting_for_reruns(key: str) -> bool:
    """These add aliases, hooks and filters, which only the sealed command will run. A witness gets none."""
    return re.fullmatch(f"{_SAFE}|{_FOR_RERUNS}", key) is not None
