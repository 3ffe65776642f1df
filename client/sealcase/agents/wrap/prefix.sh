# Claude Code hands us a script for the user's shell, which names that shell in the snapshot that it reads.
case $1 in
    *snapshot-zsh-*) exec zsh -c "$1" ;;
    *) exec bash -c "$1" ;;
esac
