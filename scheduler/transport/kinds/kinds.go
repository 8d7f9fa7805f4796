// Package kinds lists the kinds of destination.
//
// A kind is a folder beside this one. It declares a config.Kind, whose Keys are
// read into transport.Settings, which open its transport and may be a
// transport.Checker too. kinds_test.go adds a small one, to copy from.
package kinds

import (
	"holdfast/internal/config"
	"holdfast/scheduler/transport/jetstream"
	"holdfast/scheduler/transport/kafka"
	"holdfast/scheduler/transport/pull"
	"holdfast/scheduler/transport/push"
	"holdfast/scheduler/transport/rabbitmq"
)

// All is in the order in which messages list them. A destination
// whose url has a problem is checked as if it were of the first.
var All = []config.Kind{
	push.Kind,
	pull.Kind,
	jetstream.Kind,
	kafka.Kind,
	rabbitmq.Kind,
}
