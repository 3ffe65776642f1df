# Starts one program in bash or zsh, through `sealcase run` if it is wanted.
# Its variables have our prefix, since the program would get one that hid an exported variable of the same name.

__sealcase_is_launcher() {
    case ${1##*/} in timeout | env | nice | nohup | stdbuf | time) return 0 ;; esac
    return 1
}

# Succeeds if the words are to be sealed. Those of a launcher, as in `timeout 60 pytest`, go into __sealcase_launcher.
__sealcase_decide() {
    local IFS=' '
    if __sealcase_is_launcher "$1"; then
        while [ $# != 0 ]; do
            case $1 in -* | [0-9]* | *=* | KILL | TERM | INT) ;; *) __sealcase_is_launcher "$1" || break ;; esac
            __sealcase_launcher+=("$1")
            shift
        done
    fi
    [ $# != 0 ] && __sealcase_wants "$@" && __sealcase_can_start "$1" && __sealcase_may_seal
}

__sealcase_run() {
    local __sealcase_program __sealcase_launcher=()
    if __sealcase_decide "$@"; then
        shift ${#__sealcase_launcher[@]}
        set -- "$__sealcase_python" "${__sealcase_options[@]}" "$@"
        [ ${#__sealcase_launcher[@]} = 0 ] || set -- "${__sealcase_launcher[@]}" "$@"
    fi
    __sealcase_start "$@"
}
