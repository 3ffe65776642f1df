# Succeeds unless this is one of the agent's own hooks or servers, or a sandbox hides our Python.
__sealcase_may_seal() {
    [ -x "$__sealcase_python" ] || return 1
    # A hook or a server gets its input from the agent. So may a command, but their variables differ.
    [ -p /dev/stdin ] || [ -S /dev/stdin ] || return 0
    [ -z "${CLAUDE_PROJECT_DIR-}" ] || return 1
    [ "${SEALCASE_AGENT-}" != codex ] || [ -n "${CODEX_SESSION_ID-}${CODEX_THREAD_ID-}" ]
}
