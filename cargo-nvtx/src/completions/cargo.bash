# shellcheck shell=bash
# Cargo's own completion knows nothing of other subcommands, so `cargo nvtx` is taken from it.
if ! declare -F _cargo >/dev/null && declare -F _completion_loader >/dev/null; then
    _completion_loader cargo
fi
_cargo_or_nvtx() {
    if [[ ${COMP_WORDS[1]} == nvtx && $COMP_CWORD -gt 1 ]]; then
        local COMP_WORDS=(nvtx "${COMP_WORDS[@]:2}") COMP_CWORD=$((COMP_CWORD - 1))
        _nvtx nvtx "$2" "$3"
    elif declare -F _cargo >/dev/null; then
        _cargo "$@"
    fi
}
complete -F _cargo_or_nvtx -o bashdefault -o default cargo
complete -F _nvtx -o bashdefault -o default cargo-nvtx
complete -r nvtx
