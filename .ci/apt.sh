# shellcheck shell=bash

# as_root runs a command as root, through sudo where needed.
as_root() {
	if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# without_services runs a command as root, and keeps package scripts from starting anything.
without_services() (
	policy=/usr/sbin/policy-rc.d
	if [[ ! -e $policy ]]; then
		trap 'as_root rm -f "$policy"' EXIT
		printf '#!/bin/sh\nexit 101\n' | as_root tee "$policy" >/dev/null
		as_root chmod 755 "$policy"
	fi
	as_root env DEBIAN_FRONTEND=noninteractive "$@"
)

# apt_install installs the Debian packages that are missing.
apt_install() {
	local package missing=()
	for package; do
		[[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
	done
	((${#missing[@]})) || return 0
	as_root apt-get -qq update
	without_services apt-get -qq -o DPkg::Lock::Timeout=300 install --no-install-recommends "${missing[@]}"
}
