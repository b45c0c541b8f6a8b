# shellcheck shell=bash
# Bash completion for scanward(8).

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

_scanward()
{
	local current=$2 previous=$3 command=${COMP_WORDS[1]} options

	COMPREPLY=()
	if [ "$COMP_CWORD" = 1 ]; then
		_scanward_offer -W 'run replay status list why events history report block unblock
			check ruleset reload relay fleet --help --version'
		return
	fi

	case $previous in
	--config) _scanward_offer_files; return ;;
	--for) _scanward_offer -W '10m 1h 24h'; return ;;
	--since) _scanward_offer -W '1h 24h 7d 30d'; return ;;
	--home | --reason | --server) return ;;
	--set)
		compopt -o nospace 2>/dev/null
		_scanward_offer -S = -W 'capture.backend capture.interfaces capture.ruleset
			capture.source_rate capture.total_rate capture.shed capture.group capture.workers
			detect.threshold detect.ignore_ports detect.traps
			block.mode block.time block.max_time block.allow block.suspects block.cloak
			block.public_ports block.remember synguard.mode synguard.ports synguard.rate
			history.keep history.max_size history.asn_database
			notify.events notify.command notify.webhook fleet.credentials fleet.quorum'
		return
		;;
	esac

	case $command in
	run) options='--config --set --json' ;;
	replay) options='--config --set --json --home' ;;
	check) options='--config --set --show' ;;
	ruleset | relay) options='--config --set' ;;
	status) options='--json --prometheus' ;;
	list) options='--json --plain' ;;
	why | events) options='--json' ;;
	history) options='--since --until --event --json --csv' ;;
	report) options='--home --top --since --fleet --json --html --config --set' ;;
	fleet) options='--server --json' ;;
	block) options='--for --reason' ;;
	unblock) options='--all' ;;
	*) options= ;;
	esac

	case $command:$current in
	*:-*) _scanward_offer -W "$options" ;;
	fleet:*)
		if [ "$COMP_CWORD" = 2 ]; then
			_scanward_offer -W 'init add remove status'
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
