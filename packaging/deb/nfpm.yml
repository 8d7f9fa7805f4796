# Read by packaging/build, from a folder that holds packaging/ and what was built.
name: holdfast
arch: ${DEB_ARCH}
version: ${VERSION}
section: net
priority: optional
maintainer: The Holdfast project
description: |
  webhook gateway that stores events before acknowledging them
  Holdfast verifies webhooks, writes them to disk and delivers them to your
  applications, with retries, replay and a web console.
depends:
  - ca-certificates
  - systemd | systemd-sysusers
  - systemd | systemd-tmpfiles
umask: 0o022
deb:
  compression: xz
contents:
  - {src: holdfast, dst: /usr/bin/holdfast, file_info: {mode: 0o755}}
  - {src: config.toml, dst: /etc/holdfast/config.toml, type: config, file_info: {mode: 0o640}}
  - {src: systemd/holdfast.service, dst: /lib/systemd/system/holdfast.service}
  - {src: systemd/holdfast.socket, dst: /lib/systemd/system/holdfast.socket}
  - {src: systemd/sysusers.conf, dst: /usr/lib/sysusers.d/holdfast.conf}
  - {src: systemd/tmpfiles.conf, dst: /usr/lib/tmpfiles.d/holdfast.conf}
  - {src: holdfast.1.gz, dst: /usr/share/man/man1/holdfast.1.gz}
  - {src: completion.bash, dst: /usr/share/bash-completion/completions/holdfast}
  - {src: completion.zsh, dst: /usr/share/zsh/vendor-completions/_holdfast}
  - {src: completion.fish, dst: /usr/share/fish/vendor_completions.d/holdfast.fish}
  - {src: copyright, dst: /usr/share/doc/holdfast/copyright}
  - {src: doc/*, dst: /usr/share/doc/holdfast/}
scripts:
  postinstall: deb/postinst
  preremove: deb/prerm
  postremove: deb/postrm
