# shellcheck shell=bash
# Drives a gateway from outside, on loopback. Its destination is a second
# Holdfast, which counts an event only if the signature holds.

work=$(mktemp -d)
chmod 755 "$work"
holdfast=()  # the command under test
config=      # its configuration file
gateway=     # its process ID

fail() {
	echo "FAILED: $*" >&2
	tail -n 20 "$work"/*.log >&2 || true
	exit 1
}

clean_up() {
	local pid
	for pid in $(jobs -p); do kill "$pid" 2>/dev/null || true; done
	wait
	rm -rf "$work"
}
trap clean_up EXIT

# await DESCRIPTION COMMAND... repeats a command until it succeeds.
await() {
	local deadline=$((SECONDS + 120))
	until "${@:2}" >"$work/await.log" 2>&1; do
		((SECONDS < deadline)) || fail "waited two minutes for $1"
		sleep 0.1
	done
}

# free_ports prints the first of four unused ports, below the range that the kernel hands out.
free_ports() {
	local first
	while :; do
		first=$((20000 + RANDOM % 3000 * 4))
		grep -qsE ":($(printf '%04X|%04X|%04X|%04X' $first $((first + 1)) $((first + 2)) $((first + 3)))) " /proc/net/tcp{,6} || break
	done
	echo $first
}

# configure FILE adds listeners, a source and a destination to a file that sets only data_dir.
configure() {
	config=$1
	port=$(free_ports)
	cat >>"$config" <<-END
		listen = "127.0.0.1:$port"
		[admin]
		listen = "127.0.0.1:$((port + 1))"
		[sources.github]
		provider = "github"
		secret = "the appliance's test secret"
		[destinations.app]
		url = "http://127.0.0.1:$((port + 2))/in/github"
		breaker = false
		retry = { schedule = ["500ms"] }
		[connections.github-app]
		source = "github"
		destination = "app"
		filter = '.source == "github"' # so that a jq process must start
	END
	receiver_config=$(mktemp -d -p "$work")/receiver.toml
	cat >"$receiver_config" <<-END
		listen = "127.0.0.1:$((port + 2))"
		[admin]
		listen = "127.0.0.1:$((port + 3))"
		[sources.github]
		provider = "github"
		secret = "the appliance's test secret"
	END
}

# fresh_gateway COMMAND... makes a command the one under test, with an empty data folder.
fresh_gateway() {
	holdfast=("$@")
	configure "$(mktemp -d -p "$work")/holdfast.toml"
}

start_gateway() {
	"${holdfast[@]}" serve -c "$config" >>"$work/gateway.log" 2>&1 &
	gateway=$!
	await "the gateway to start" "${holdfast[@]}" status -c "$config"
}

stop_gateway() {
	kill "$gateway"
	wait "$gateway" || fail "the gateway exited with $? on SIGTERM"
}

send() {
	local i
	for ((i = 0; i < $1; i++)); do
		"${holdfast[@]}" send github -c "$config" >>"$work/send.log" 2>&1 || fail "send"
	done
}

# status_is CONFIG FILTER tests a gateway's status with jq.
status_is() {
	local status
	status=$("${holdfast[@]}" status --json -c "$1") || return
	echo "$status"
	[[ $(jq "$2" <<<"$status") == true ]]
}

# expect_delivered COUNT brings the destination up until that many events have reached it.
expect_delivered() {
	"${holdfast[@]}" serve -c "$receiver_config" >>"$work/receiver.log" 2>&1 &
	local receiver=$!
	await "$1 deliveries" status_is "$config" ".deliveries.delivered == $1"
	await "$1 events at the destination" status_is "$receiver_config" ".requests.accepted == $1"
	kill "$receiver"
	wait "$receiver"
}
