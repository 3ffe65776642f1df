"""Says what a variable's name means to a run. Sealing, rerunning and the gate all ask here."""

import re

_ALLOWED = ("PATH", "PYTHONPATH", "CUDA_VISIBLE_DEVICES", "PYTHONHASHSEED", "SOURCE_DATE_EPOCH", "TZ", "LANG")

_LOGIN = (
    r"_|HOME|PWD|OLDPWD|TMPDIR|USER|USERNAME|LOGNAME|HOSTNAME|SHELL|SHLVL|MAIL|MOTD_SHOWN|PS[0-4]|PROMPT_COMMAND"
    r"|HIST(?:FILE|FILESIZE|SIZE|CONTROL)|(?:SSH|SUDO|DBUS|GPG|XDG_SESSION|XDG_SEAT)_\w+|DESKTOP_SESSION|GDMSESSION"
    r"|XDG_(?:RUNTIME_DIR|SEAT|VTNR|CURRENT_DESKTOP|MENU_PREFIX)|(?:WAYLAND_)?DISPLAY|XAUTHORITY|SESSION_MANAGER"
    r"|INVOCATION_ID|JOURNAL_STREAM|SYSTEMD_EXEC_PID|WSL_\w+"
)
_TERMINAL = (
    r"TERM|TERM_(?:PROGRAM\w*|SESSION_ID)|TERMCAP|TERMINAL_EMULATOR|COLORTERM|COLORFGBG|LS_?COLORS|TTY|STY|WINDOW(?:ID)?"
    r"|TMUX\w*|(?:VTE|VSCODE|KITTY|ITERM|ALACRITTY|WEZTERM|GHOSTTY|KONSOLE|GNOME_TERMINAL|WT|ZELLIJ)_\w+"
)
# A rerun has no network, and its own store and recording proxy.
_CONNECTIONS = r"(?i:(?:https?|ftp|all|no)_proxy)|SEALCASE_\w+|GIT_TRACE\w*"

# What compilers, runtimes and test runners take as further options. No database's or HTTP client's is among them.
_OPTIONS = (
    r"(?:CGO_)?(?:C|CPP|CXX|OBJC|F|FC|AS|AR|LD|GO|RUST|RUSTDOC|MAKE|GNUMAKE)FLAGS|LDLIBS|CC|CXX|CPP|FC|CMAKE_ARGS"
    r"|(?:NODE|JAVA_TOOL|JDK_JAVA|_JAVA|DEB_BUILD|(?:A|L|M|T|UB)SAN)_OPTIONS|(?:JAVA|MAVEN|GRADLE|ANT|SBT)_OPTS"
    r"|MAVEN_ARGS|PYTEST_ADDOPTS|PYTHONWARNINGS|RUBYOPT|PERL5OPT|GODEBUG|RUST_LOG"
)
# Each of these names a platform, a module, a mode, a commit or its author.
_SETTINGS = (
    r"GO(?:ARCH|AMD64|ARM|TOOLCHAIN)|RUSTUP_TOOLCHAIN|CARGO_BUILD_TARGET|CMAKE_(?:GENERATOR|BUILD_TYPE)|_STDBUF_[IOE]"
    r"|PYTHONIOENCODING|PYTEST_PLUGINS|DJANGO_SETTINGS_MODULE|FLASK_APP|MPLBACKEND|LANGUAGE|(?:\w+_)?LOG_?LEVEL"
    r"|SHELLOPTS|AWS_(?:DEFAULT_)?REGION|GIT_(?:AUTHOR|COMMITTER)_(?:NAME|EMAIL|DATE)|EMAIL"
    r"|GITHUB_(?:SHA|REF|REF_NAME|RUN_ID|RUN_NUMBER|REPOSITORY)|BUILD_NUMBER|GIT_COMMIT"
    r"|CI_(?:COMMIT_(?:SHA|SHORT_SHA|REF_NAME|TAG)|PIPELINE_I?ID|JOB_ID)"
)


def is_allow_listed(name: str) -> bool:
    """Tells whether a variable is sealed whatever its value, without anybody naming it."""
    return name in _ALLOWED or name.startswith("LC_")


def describes_session(name: str) -> bool:
    """Tells whether a variable only describes the terminal, the login, a proxy or Sealcase itself."""
    return re.fullmatch(f"{_LOGIN}|{_TERMINAL}|{_CONNECTIONS}", name) is not None


def holds_options(name: str) -> bool:
    """Tells whether a well-known tool reads further options from a variable."""
    return re.fullmatch(_OPTIONS, name) is not None


def is_known_setting(name: str) -> bool:
    """Tells whether a variable has a well-known meaning that leaves no room for a secret."""
    return re.fullmatch(_SETTINGS, name) is not None
