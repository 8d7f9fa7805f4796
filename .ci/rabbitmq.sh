# shellcheck shell=bash
# Sourced. start_rabbitmq runs a private broker on loopback and exports
# HOLDFAST_TEST_AMQP_URL; stop_rabbitmq ends it and removes its files.

rabbitmq_server=/usr/lib/rabbitmq/bin/rabbitmq-server

install_rabbitmq() {
	[ -x "$rabbitmq_server" ] && return
	local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
	[ "$(id -u)" = 0 ] || apt=(sudo "${apt[@]}")
	"${apt[@]}" update && "${apt[@]}" install -y --no-install-recommends rabbitmq-server >/dev/null
}

rabbitmq_listening() { (exec 3<>"/dev/tcp/127.0.0.1/$1") 2>/dev/null; }

start_rabbitmq() {
	install_rabbitmq || return
	rabbitmq_dir=$(mktemp -d) || return
	local amqp_port epmd_port dist_port
	read -r amqp_port epmd_port dist_port < <(perl -MIO::Socket::INET -le '
		@held = map { IO::Socket::INET->new(LocalAddr => "127.0.0.1", Listen => 1) } 1..3;
		print join " ", map { $_->sockport } @held') || return

	# The tests rely on this max_message_size.
	cat >"$rabbitmq_dir/rabbitmq.conf" <<-CONF
		listeners.tcp.1 = 127.0.0.1:$amqp_port
		distribution.listener.interface = 127.0.0.1
		max_message_size = 1048576
	CONF
	echo '[].' >"$rabbitmq_dir/plugins"

	epmd -address 127.0.0.1 -port "$epmd_port" >"$rabbitmq_dir/epmd.log" 2>&1 &
	rabbitmq_pids=($!)
	HOME=$rabbitmq_dir ERL_EPMD_ADDRESS=127.0.0.1 ERL_EPMD_PORT=$epmd_port \
		RABBITMQ_NODENAME=holdfast-test@localhost RABBITMQ_DIST_PORT=$dist_port \
		RABBITMQ_CONF_ENV_FILE=$rabbitmq_dir/none RABBITMQ_CONFIG_FILE=$rabbitmq_dir/rabbitmq.conf \
		RABBITMQ_ADVANCED_CONFIG_FILE=$rabbitmq_dir/advanced.config \
		RABBITMQ_ENABLED_PLUGINS_FILE=$rabbitmq_dir/plugins \
		RABBITMQ_MNESIA_BASE=$rabbitmq_dir/data RABBITMQ_LOG_BASE=$rabbitmq_dir/log \
		RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS='-start_epmd false -kernel inet_dist_use_interface {127,0,0,1} +sbwt none +sbwtdcpu none +sbwtdio none' \
		"$rabbitmq_server" >"$rabbitmq_dir/server.log" 2>&1 &
	rabbitmq_pids=($! "${rabbitmq_pids[@]}")

	for _ in $(seq 360); do
		if rabbitmq_listening "$amqp_port"; then
			export HOLDFAST_TEST_AMQP_URL=amqp://guest:guest@127.0.0.1:$amqp_port/
			return
		fi
		kill -0 "${rabbitmq_pids[0]}" 2>/dev/null || break
		sleep 0.5
	done
	echo "RabbitMQ did not start:" >&2
	tail -n 40 "$rabbitmq_dir/server.log" >&2
	stop_rabbitmq
	return 1
}

stop_rabbitmq() {
	[ -n "${rabbitmq_dir:-}" ] || return 0
	local pid
	for pid in ${rabbitmq_pids[@]+"${rabbitmq_pids[@]}"}; do
		kill "$pid" 2>/dev/null || true
		wait "$pid" 2>/dev/null || true
	done
	rm -rf "$rabbitmq_dir"
	unset rabbitmq_dir rabbitmq_pids HOLDFAST_TEST_AMQP_URL
}
