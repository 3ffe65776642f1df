# Stands on PATH under a program's name, for shells that read no file of ours, such as dash.

name=${0##*/}
program=
rest=$PATH:
while [ -z "$program" ] && [ -n "$rest" ]; do
    folder=${rest%%:*}
    rest=${rest#*:}
    candidate=${folder:-.}/$name
    if [ -f "$candidate" ] && [ -x "$candidate" ] && ! [ "$candidate" -ef "$0" ]; then
        program=$candidate
    fi
done
if [ -z "$program" ]; then
    echo "$name: not found" >&2
    exit 127
fi
case ${1-} in
    "$__sealcase_root"/*) ;;
    # This is how `#!/usr/bin/env node` starts an installed program, such as the agent itself.
    /*) [ -f "$1" ] && [ -x "$1" ] && exec "$program" "$@" ;;
esac
if __sealcase_wants "$name" "$@"; then
    __sealcase_seal "$name" "$@"
fi
exec "$program" "$@"
