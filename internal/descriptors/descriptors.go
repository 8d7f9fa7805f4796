// Package descriptors shares out the process's file descriptors, so that
// connections, however many, cannot take those that the store needs to commit.
package descriptors

import "syscall"

// kept is for the store's logs, flushes and compactions, and for listeners, pipes, backups and certificates.
const kept = 96

// JQProcesses is how many may run at once. Each takes two pipes and a handle.
const JQProcesses = 32

// Shares are how many descriptors each use may hold.
type Shares struct {
	Tables                  int // that the store keeps open for reading
	Ingest, Admin, Outbound int // connections
}

// Share divides the present limit, which Go has raised as far as it may.
func Share() Shares {
	var limit syscall.Rlimit
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // fails only for an unknown resource
	return divide(int(min(limit.Cur, 1<<20)))
}

func divide(limit int) Shares {
	s := Shares{Tables: min(max(limit/8, 74), 1000)} // Pebble takes no fewer
	rest := max(limit-kept-3*JQProcesses-s.Tables, 32)
	s.Admin, s.Outbound = min(rest/8, 256), rest/4
	s.Ingest = rest - s.Admin - s.Outbound
	return s
}
