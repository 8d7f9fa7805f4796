// Package packaging gives `holdfast install` the files that the .deb ships.
package packaging

import "embed"

// Files holds the units, the user and folder declarations, the first configuration and the manual page.
//
//go:embed systemd config.toml holdfast.1
var Files embed.FS
