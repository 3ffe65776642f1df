# Before each command of a `bash -c`, a trap looks at its program. One that may be sealed is replaced, for that one
# command, by a function of the same name. It runs in the agent's shell, so it must bear `set -eu` and leave no trace.

__sealcase_can_start() { type -P -- "$1" >/dev/null; }

__sealcase_start() {
    # If nothing is left for this process to do, the program takes its place, so that a signal or `kill $!` reaches it.
    if [ "${BASHPID-}" != "$__sealcase_pid" ] || [ "$__sealcase_command" = "$BASH_EXECUTION_STRING" ]; then
        exec "$@"
    fi
    command "$@"
}

# Sets `program` to the first word of `line` that is no assignment. A wrong guess only leaves the command unsealed.
__sealcase_find_program() {
    local name
    while name=${line%%[!A-Za-z0-9_]*} && [ -n "$name" ] && [ "${line:${#name}:1}" = = ]; do
        while name=${line%%[\ \"\']*} && line=${line:${#name}}; do
            case $line in
                \"*\"*) line=${line#\"*\"} ;;
                \'*\'*) line=${line#\'*\'} ;;
                *) break ;;
            esac
        done
        line=${line:1}
    done
    program=${line%% *}
    program=${program//[\"\'\{\}]/}
    case $program in
        \~/*) program=${HOME-}${program#\~} ;;
        \$[A-Za-z_]*)
            program=${program#\$}
            name=${program%%[!A-Za-z0-9_]*}
            program=${!name-}${program#"$name"}
            program=${program%% *}
            ;;
    esac
}

__sealcase_replace() {
    # With `set -x`, the shell would print our functions' lines.
    case $- in *x*) return 0 ;; esac
    # In POSIX mode, a function with a program's path for a name would end the shell.
    [[ -o posix ]] && return 0
    local line=${BASH_COMMAND:0:500} program
    __sealcase_find_program
    case $program in '' | [-.] | -* | *[!A-Za-z0-9_./+@-]*) return 0 ;; esac
    __sealcase_knows "$program" || __sealcase_is_launcher "$program" || return 0
    # A builtin or one of the user's functions is no program.
    if declare -F -- "$program" >/dev/null || enable -- "$program" || ! __sealcase_can_start "$program"; then
        return 0
    fi
    __sealcase_replaced=$program __sealcase_pid=${BASHPID-} __sealcase_command=$BASH_COMMAND
    eval "function $program { __sealcase_run $program \"\$@\"; }" || return 0
    # Under `set -a`, the program's own scripts would inherit it.
    export -fn -- "$program"
}

__sealcase_before() {
    # What a function or a sourced file runs, such as a version manager's set-up, is not the agent's command.
    [ "${#BASH_SOURCE[@]}" = 1 ] || return 0
    if [ -n "$__sealcase_replaced" ]; then
        unset -f -- "$__sealcase_replaced"
        __sealcase_replaced=
    fi
    # A loop is mostly made of these, and would be slow if each were looked into.
    case "$BASH_COMMAND " in '(('* | '[ '* | '[[ '* | ': '* | 'echo '* | 'for '* | 'printf '* | 'read '*) return 0 ;; esac
    __sealcase_replace
}

if [ -r "${SEALCASE_OUTER_BASH_ENV-}" ]; then
    . "$SEALCASE_OUTER_BASH_ENV"
fi
case ${BASH_EXECUTION_STRING-} in
    '') ;;
    # Codex reads the user's ~/.bashrc only if BASH_ENV is not set.
    *'-z "${BASH_ENV-}"'*)
        unset BASH_ENV
        [ -z "${SEALCASE_OUTER_BASH_ENV-}" ] || export BASH_ENV="$SEALCASE_OUTER_BASH_ENV"
        ;;
    *)
        __sealcase_replaced=
        set -o functrace
        # Passing $_ on keeps its value for the command.
        trap '{ __sealcase_before "$_"; } 2>/dev/null' DEBUG
        ;;
esac
