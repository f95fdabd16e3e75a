# shellcheck shell=bash
# Completion for allocswap. The options come from --help, so they are always the program's own.

_allocswap_options() {
  allocswap "$@" --help 2>/dev/null | sed -n 's/^  \(-., \|    \)\(--[a-z-]*\).*/\2/p'
}

_allocswap() {
  local word=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} choices='' index
  local commands='compare tune profile report top env backends' command=()
  [[ $COMP_CWORD -gt 1 && " $commands " == *" ${COMP_WORDS[1]} "* ]] && command=("${COMP_WORDS[1]}")
  for ((index = 1; index < COMP_CWORD; index++)); do
    if [[ ${COMP_WORDS[index]} == -- ]]; then
      declare -F _command_offset >/dev/null && _command_offset $((index + 1))
      return
    fi
  done
  case $previous:${command[0]:-}:$word in
    -b:*+* | --backend:*+*) choices=$(printf "${word%+*}+%s " thp nothp keep lean trim align16 direct) ;;
    -b:* | --backend:*) choices='glibc tcmalloc jemalloc mimalloc tbbmalloc' ;;
    --format:env:*) choices='sh systemd docker kubernetes' ;;
    --format:*) choices='text json html pprof folded' ;;
    --metric:report:*) choices='allocations bytes peak leaked temporary' ;;
    --schedule:*) choices='auto lockstep sequential' ;;
    --goal:*) choices='time memory' ;;
    *:*:-*) choices=$(_allocswap_options "${command[@]}") ;;
    *) ((COMP_CWORD > 1)) || choices=$commands ;;
  esac
  mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}

complete -o default -F _allocswap allocswap
