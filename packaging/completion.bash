# shellcheck shell=bash
# Bash completion for nodeward's programs. Verbs and options come from --help, so they are never out of date.

_nodeward_verbs() { sed -n '/^Options:/q; s/^  *\([a-z][a-z-]*\)  .*/\1/p' <<<"$1"; }

# Prints "OPTION VALUE_NAME" for each spelling of each option. LSF's commands have one dash and any number of letters.
_nodeward_options() {
  sed -nE 's/^ +(-[[:alnum:]]), (--[[:alnum:]-]+)( [^ ]+)?.*/\1\3\n\2\3/p; t
           s/^ +(--?[[:alnum:]][[:alnum:]_-]*)( [^ ]+)?.*/\1\2/p' <<<"$1"
}

_nodeward() {
  local current=$2 previous=$3 command=("${1/#\~\//$HOME/}") help verbs options word at=1 kind=()
  COMPREPLY=()
  # Only words that the program itself lists as verbs are handed to it.
  while true; do
    help=$("${command[@]}" --help 2>/dev/null) || return 0
    verbs=
    [[ $help != 'Usage: '*' VERB '* ]] || verbs=$(_nodeward_verbs "$help")
    word=${COMP_WORDS[at]:-}
    if ((at >= COMP_CWORD)) || [[ -z $word ]] || ! grep -qxF -- "$word" <<<"$verbs"; then break; fi
    command+=("$word")
    at=$((at + 1))
  done
  options=$(_nodeward_options "$help")

  if [[ $'\n'$options == *$'\n'"$previous "* ]]; then
    [[ $'\n'$options$'\n' != *$'\n'"$previous DIR"$'\n'* ]] || compopt +o default -o dirnames 2>/dev/null
    return 0
  elif [[ $current == -* ]]; then
    kind=(-W "$(cut -d ' ' -f 1 <<<"$options")")
  elif [[ -n $verbs ]]; then
    compopt +o default 2>/dev/null
    kind=(-W "$verbs")
  elif [[ -n $current && $current != */* && ${help%%$'\n'*} == *COMMAND* ]]; then
    kind=(-c)
  else
    return 0
  fi
  mapfile -t COMPREPLY < <(compgen "${kind[@]}" -- "$current")
}

complete -o default -F _nodeward elim.disk nodeward-bind nodeward nodewardd
