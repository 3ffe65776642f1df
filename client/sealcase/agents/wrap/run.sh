# Starts one program in bash or zsh, through `sealcase run` if it is wanted.

__sealcase_is_launcher() {
    case ${1##*/} in timeout | env | nice | nohup | stdbuf | time) return 0 ;; esac
    return 1
}

# The agent's own hooks and servers get their input from it. Its commands get none.
__sealcase_is_hook() {
    [ -p /dev/stdin ] || [ -S /dev/stdin ] || return 1
    [ -n "${CLAUDE_PROJECT_DIR-}" ] && return 0
    [ "${SEALCASE_AGENT-}" = codex ] && [ -z "${CODEX_SESSION_ID-}" ]
}

__sealcase_run() {
    local skipped=0 word __sealcase_program
    # In `timeout 60 pytest`, it is pytest that is sealed.
    for word in "$@"; do
        if ! __sealcase_is_launcher "$word"; then
            [ $skipped = 0 ] && break
            case $word in -* | [0-9]* | *=* | KILL | TERM | INT) ;; *) break ;; esac
        fi
        skipped=$((skipped + 1))
    done
    word=${*:$((skipped + 1)):1}
    if [ -n "$word" ] && __sealcase_wants "${@:$((skipped + 1))}" && __sealcase_can_start "$word"; then
        if [ -x "$__sealcase_python" ] && ! __sealcase_is_hook; then
            if [ $skipped = 0 ]; then
                set -- "$__sealcase_python" "${__sealcase_options[@]}" "$@"
            else
                set -- "${@:1:$skipped}" "$__sealcase_python" "${__sealcase_options[@]}" "${@:$((skipped + 1))}"
            fi
        fi
    fi
    __sealcase_start "$@"
}
