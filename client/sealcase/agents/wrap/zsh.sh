# As in bash.sh, but zsh calls the trap once for a whole list, such as `cd shop && pytest | tail`.

__sealcase_can_start() { whence -p -- "$1" >/dev/null; }

__sealcase_start() {
    # An earlier command of the list might have installed it. zsh's own words for this would name our function.
    if ! __sealcase_can_start "$1" && [[ ! -e $1 || $1 != */* ]]; then
        local problem='command not found'
        [[ $1 != */* ]] || problem='no such file or directory'
        print -ru2 -- "$functrace[-1]: $problem: $1"
        return 127
    fi
    # If this process was forked for the program alone, the program takes its place, so that `kill $!` reaches it.
    if [[ $ZSH_SUBSHELL != $__sealcase_depth && $__sealcase_commands = 1 ]]; then
        exec "$@"
    fi
    command "$@"
}

__sealcase_before() {
    # What a function or a sourced file runs, such as a version manager's set-up, is not the agent's command.
    [[ $1 = cmdarg* && $1 != *(file|shfunc)* ]] || return 0
    [[ -o xtrace ]] && return 0
    emulate -L zsh
    # The user's own files have been read by now, so the shells that this one starts can be led here again.
    if [[ -n $__sealcase_leads_on ]]; then
        export ZDOTDIR=$SEALCASE_WRAP/zsh
        __sealcase_leads_on=
    fi
    local word program is_first=1
    local -a words=(${(z)ZSH_DEBUG_CMD[1,5000]})
    for program in $__sealcase_replaced; do
        unfunction -- $program
    done
    __sealcase_replaced=() __sealcase_depth=$ZSH_SUBSHELL __sealcase_commands=0
    # These would find our function, and not the program.
    (( ${words[(I)(which|type|whence|where|command)]} )) && return 0
    for word in $words; do
        case $word in
            '&&' | '||' | '|' | '|&' | ';' | '&' | '(' | '{' | '!' | time) is_first=1 ;;
            [A-Za-z_]*=*) ;;
            *)
                (( is_first )) || continue
                is_first=0
                (( __sealcase_commands += 1 ))
                program=${(Q)word}
                [[ $program = (.|-*|*[^A-Za-z0-9_./+@-]*) ]] && continue
                (( $+functions[$program] || $+builtins[$program] || $reswords[(Ie)$program] )) && continue
                if __sealcase_knows $program || __sealcase_is_launcher $program; then
                    functions[$program]="__sealcase_run $program \"\$@\""
                    __sealcase_replaced+=($program)
                fi
                ;;
        esac
    done
    return 0
}

unset ZDOTDIR
[[ -z ${SEALCASE_OUTER_ZDOTDIR-} ]] || export ZDOTDIR=$SEALCASE_OUTER_ZDOTDIR
[[ ! -r ${ZDOTDIR:-$HOME}/.zshenv ]] || source "${ZDOTDIR:-$HOME}/.zshenv"
# An agent that takes a snapshot of the user's shell reads ~/.zshrc, which must not see our folder.
if [[ -n ${ZSH_EXECUTION_STRING-} && $ZSH_EXECUTION_STRING != *(ZDOTDIR|SNAPSHOT_FILE=)* ]]; then
    zmodload zsh/parameter
    __sealcase_replaced=()
    __sealcase_leads_on=1
    TRAPDEBUG() { __sealcase_before "${ZSH_EVAL_CONTEXT%:shfunc}" 2>/dev/null; }
fi
