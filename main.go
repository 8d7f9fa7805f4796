// Holdfast is a webhook gateway: it verifies each request, stores it durably, and delivers it.
package main

import (
	"os"

	"holdfast/internal/cli"
)

func main() { os.Exit(cli.Main()) }
