// Package natstest runs real NATS servers with JetStream on loopback. Only tests import it.
package natstest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const patience = time.Minute

// Start runs one server until the test ends. Each tweak may change its options first.
func Start(t testing.TB, tweaks ...func(*server.Options)) *server.Server {
	t.Helper()
	options := &server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, NoLog: true, NoSigs: true,
		JetStream: true, StoreDir: t.TempDir(),
	}
	for _, tweak := range tweaks {
		tweak(options)
	}
	s, err := server.NewServer(options)
	if err != nil {
		t.Fatal(err)
	}
	s.Start()
	t.Cleanup(func() { Stop(s) })
	if !s.ReadyForConnections(patience) {
		t.Fatal("the NATS server did not start")
	}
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
	// A clustered server must be given a route at its start, so the first one's port is chosen beforehand.
	reserved, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	seed := netip.MustParseAddrPort(reserved.Addr().String())
	reserved.Close()
	servers := make([]*server.Server, 3)
	for i := range servers {
		servers[i] = Start(t, func(o *server.Options) {
			o.ServerName = fmt.Sprint("n", i)
			o.Cluster = server.ClusterOpts{Name: "test", Host: "127.0.0.1", Port: server.RANDOM_PORT}
			if i == 0 {
				o.Cluster.Port = int(seed.Port())
			}
			o.Routes = server.RoutesFromStr("nats://" + seed.String())
		})
	}
	await(t, func() error {
		for _, s := range servers {
			if len(s.JetStreamClusterPeers()) == len(servers) {
				return nil
			}
		}
		return errors.New("the cluster has no leader that knows every server")
	})
	return servers
}

// CreateStream creates a stream through s and returns it on a connection of its own.
func CreateStream(t testing.TB, s *server.Server, config jetstream.StreamConfig, options ...nats.Option) jetstream.Stream {
	t.Helper()
	conn, err := nats.Connect("", append(options, nats.InProcessServer(s), nats.Timeout(patience))...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(conn.Close)
	js, err := jetstream.New(conn)
	if err != nil {
		t.Fatal(err)
	}
	var stream jetstream.Stream
	await(t, func() (err error) {
		stream, err = js.CreateStream(context.Background(), config)
		return err
	})
	return stream
}

func await(t testing.TB, try func() error) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for err := try(); err != nil; err = try() {
		if time.Now().After(deadline) {
			t.Fatal(err)
		}
		time.Sleep(20 * time.Millisecond)
	}
}
