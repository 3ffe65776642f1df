# Stands on PATH under a program's name, for shells that read no file of ours, such as dash.
# Its variables have our prefix, since the program would get one that replaced an exported variable of the same name.

__sealcase_name=${0##*/}
__sealcase_rest=$PATH:
while :; do
    if [ -z "$__sealcase_rest" ]; then
        echo "$__sealcase_name: not found" >&2
        exit 127
    fi
    __sealcase_folder=${__sealcase_rest%%:*}
    __sealcase_rest=${__sealcase_rest#*:}
    __sealcase_real=${__sealcase_folder:-.}/$__sealcase_name
    if [ -f "$__sealcase_real" ] && [ -x "$__sealcase_real" ] && ! [ "$__sealcase_real" -ef "$0" ]; then
        break
    fi
done
case ${1-} in
    "$__sealcase_root"/*) ;;
    # This is how `#!/usr/bin/env node` starts an installed program, such as the agent itself.
    /*) [ -f "$1" ] && [ -x "$1" ] && exec "$__sealcase_real" "$@" ;;
esac
if __sealcase_wants "$__sealcase_name" "$@" && __sealcase_may_seal; then
    __sealcase_seal "$__sealcase_name" "$@"
fi
exec "$__sealcase_real" "$@"
