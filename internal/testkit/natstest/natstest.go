// Package natstest runs real NATS servers with JetStream on loopback, for tests and the benchmark.
package natstest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"holdfast/internal/testkit/await"
)

const patience = time.Minute

// Serve runs one server with its files in dir. Each tweak may change its options first.
func Serve(dir string, tweaks ...func(*server.Options)) (*server.Server, error) {
	options := &server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, NoLog: true, NoSigs: true, JetStream: true, StoreDir: dir,
	}
	for _, tweak := range tweaks {
		tweak(options)
	}
	s, err := server.NewServer(options)
	if err != nil {
		return nil, err
	}
	if s.Start(); !s.ReadyForConnections(patience) {
		Stop(s)
		return nil, errors.New("the NATS server did not start")
	}
	return s, nil
}

// Start is Serve until the test ends.
func Start(t testing.TB, tweaks ...func(*server.Options)) *server.Server {
	t.Helper()
	s, err := Serve(t.TempDir(), tweaks...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { Stop(s) })
	return s
}

// Stop returns once s has stopped.
func Stop(s *server.Server) {
	s.Shutdown()
	s.WaitForShutdown()
}

// StartCluster runs three servers until the test ends, and returns once they know each other.
func StartCluster(t testing.TB) []*server.Server {
	t.Helper()
	servers, route := make([]*server.Server, 3), FirstRoute(t)
	for i := range servers {
		servers[i] = Start(t, func(o *server.Options) {
			o.ServerName = fmt.Sprint("n", i)
			o.Cluster = server.ClusterOpts{Name: "test", Host: "127.0.0.1", Port: server.RANDOM_PORT}
			o.Routes = server.RoutesFromStr(route)
		})
		route = "nats://" + servers[0].ClusterAddr().String()
	}
	Retry(t, func() error {
		for _, s := range servers {
			if len(s.JetStreamClusterPeers()) == len(servers) {
				return nil
			}
		}
		return errors.New("the cluster has no leader that knows every server")
	})
	return servers
}

// FirstRoute returns a route that leads to no server. A cluster's first server must be given one at its start,
// and a port chosen for it beforehand could be taken by another process in the meantime.
func FirstRoute(t testing.TB) string {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { silent.Close() })
	return "nats://" + silent.Addr().String()
}

// CreateStream creates a stream through s and returns it on a connection of its own.
func CreateStream(t testing.TB, s *server.Server, config jetstream.StreamConfig, opts ...nats.Option) jetstream.Stream {
	t.Helper()
	conn, err := nats.Connect("", append(opts, nats.InProcessServer(s), nats.Timeout(patience))...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(conn.Close)
	js, err := jetstream.New(conn)
	if err != nil {
		t.Fatal(err)
	}
	var stream jetstream.Stream
	Retry(t, func() (err error) {
		stream, err = js.CreateStream(context.Background(), config)
		return err
	})
	return stream
}

// Retry calls try until it succeeds. It allows for elections, which take real time.
func Retry(t testing.TB, try func() error) {
	t.Helper()
	wait := await.Wait{Extra: patience}
	for err := try(); err != nil; err = try() {
		if !wait.Pause() {
			t.Fatal(err)
		}
	}
}
