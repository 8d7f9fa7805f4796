// Holdfast is a webhook gateway: it verifies each request, stores it durably, and delivers it.
package main

import (
	"os"
	_ "time/tzdata" // so that TZ means the same on a machine without zone files

	"holdfast/internal/gateway"
	"holdfast/ui/cli"
)

func main() { os.Exit(cli.Main(gateway.Run)) }
