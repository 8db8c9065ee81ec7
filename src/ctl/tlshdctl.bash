# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# Commands and options are read from --help, so they cannot fall out of step.

_tlshdctl() {
	local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
	local program=${COMP_WORDS[0]} command='' directory='' words='' help i

	for ((i = 1; i < COMP_CWORD; i++)); do
		case ${COMP_WORDS[i]} in
		--runtime-dir)
			[[ ${COMP_WORDS[i + 1]} == = ]] && ((++i))
			directory=${COMP_WORDS[++i]}
			;;
		-*) ;;
		*) command=${command:-${COMP_WORDS[i]}} ;;
		esac
	done
	[[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}
	help=$("$program" ${command:+"$command"} --help 2>/dev/null)

	if [[ $previous == --runtime-dir ]]; then
		mapfile -t COMPREPLY < <(compgen -d -- "${current#=}")
		return 0
	elif [[ $previous == --* && $help == *" $previous="* ]]; then
		words= # the option's value
	elif [[ $current == -* ]]; then
		words=$(sed -n 's/^  \(-., \)\?\(--[a-z0-9-]*\).*/\2/p' <<<"$help")
	elif [[ -z $command ]]; then
		words=$(sed -n '/^Commands:/,/^$/s/^  \([a-z-]*\) .*/\1/p' <<<"$help")
	elif [[ $command == kill || $command == reconnect || $command == sessions ]]; then
		# Digits alone: compgen expands its words, and the rest of a row is a peer's text.
		words=$("$program" sessions ${directory:+"--runtime-dir=$directory"} 2>/dev/null |
			grep -o '^[0-9]\+')
	fi
	mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -F _tlshdctl tlshdctl
