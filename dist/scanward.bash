# shellcheck shell=bash
# Bash completion for scanward(8). The program itself names its commands, options and settings.

_scanward_offer()
{
	mapfile -t COMPREPLY < <(compgen "$@" -- "$current")
}

_scanward_offer_files()
{
	compopt -o filenames 2>/dev/null
	_scanward_offer -f
}

# Bash splits words at the colons of an IPv6 address, and replaces only the last piece.
_scanward_offer_blocked()
{
	local typed=${COMP_LINE:0:COMP_POINT} current

	current=${typed##* }
	_scanward_offer -W "$("$1" list --plain 2>/dev/null)"
	[[ $COMP_WORDBREAKS != *:* ]] || COMPREPLY=("${COMPREPLY[@]#"${current%"${current##*:}"}"}")
}

_scanward_settings()
{
	"$1" check --show --config /dev/null 2>/dev/null |
		awk '/^\[/ { section = substr($1, 2, length($1) - 2) } $2 == "=" { print section "." $1 }'
}

_scanward()
{
	local current=$2 previous=$3 command=${COMP_WORDS[1]} usage options

	COMPREPLY=()
	if [ "$COMP_CWORD" = 1 ]; then
		_scanward_offer -W "$("$1" --help | sed -n 's/^  scanward \([a-z]*\).*/\1/p') --help --version"
		return
	fi

	case $previous in
	--config) _scanward_offer_files; return ;;
	--for) _scanward_offer -W '10m 1h 24h'; return ;;
	--since | --until) _scanward_offer -W '1h 24h 7d 30d'; return ;;
	--event) _scanward_offer -W 'scan scan_end suspect exposed block unblock degraded error'; return ;;
	--home | --reason | --server | --top) return ;;
	--set)
		compopt -o nospace 2>/dev/null
		_scanward_offer -S = -W "$(_scanward_settings "$1")"
		return
		;;
	esac

	usage=$("$1" "$command" --help 2>/dev/null)
	options=$(awk '$1 ~ /^--/ { print $1 }' <<<"$usage")
	case $command:$current in
	*:-*) _scanward_offer -W "$options" ;;
	fleet:*)
		if [ "$COMP_CWORD" = 2 ]; then
			_scanward_offer -W 'init add remove list status'
		else
			_scanward_offer_files
		fi
		;;
	replay:* | report:*) _scanward_offer_files ;;
	why:* | history:* | unblock:*) _scanward_offer_blocked "$1" ;;
	block:*) ;;
	*) _scanward_offer -W "$options" ;;
	esac
}

complete -F _scanward scanward
