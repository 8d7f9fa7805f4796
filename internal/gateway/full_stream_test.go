package gateway_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"holdfast/internal/event"
	"holdfast/internal/testkit/await"
	"holdfast/internal/testkit/gatewaytest"
	"holdfast/internal/testkit/natstest"
)

// startOldCluster runs three servers of nats-server 2.10, which cannot be linked beside today's, and returns the URL of one.
func startOldCluster(t *testing.T) string {
	program := os.Getenv("HOLDFAST_TEST_NATS_2_10")
	if program == "" && os.Getenv("CI") != "true" {
		t.Skip("set HOLDFAST_TEST_NATS_2_10 to the output of: packaging/go-tool github.com/nats-io/nats-server/v2 v2.10.27")
	}
	type addresses struct{ Nats, Cluster []string }
	start := func(name, route string) (own addresses) {
		dir := t.TempDir()
		server := exec.CommandContext(t.Context(), program, "-js", "-sd", dir, "--ports_file_dir", dir, "-n", name,
			"-a", "127.0.0.1", "-p", "-1", "--cluster_name", "test", "--cluster", "nats://127.0.0.1:-1", "--routes", route)
		check(t, server.Start())
		t.Cleanup(func() { _ = server.Wait() }) // it is killed
		await.Success(t, "the ports of "+name, func() error {
			text, err := os.ReadFile(fmt.Sprintf("%s/%s_%d.ports", dir, filepath.Base(program), server.Process.Pid))
			return errors.Join(err, json.Unmarshal(text, &own))
		})
		return own
	}
	first := start("n0", natstest.FirstRoute(t))
	start("n1", first.Cluster[0])
	start("n2", first.Cluster[0])
	return first.Nats[0]
}

func TestFullStreamInAClusterLosesNothing(t *testing.T) {
	slow(t)
	t.Parallel()
	for version, start := range map[string]func(*testing.T) string{
		"2.10":    startOldCluster,
		"current": func(t *testing.T) string { return natstest.StartCluster(t)[0].ClientURL() },
	} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			url := start(t)
			g := gatewaytest.Start(t, node(stripeSource, urlKey(url+"/hooks")+"breaker = false\nretry.schedule = ['1s']", ""))
			g.Extra = time.Minute
			conn, err := nats.Connect(url, nats.RetryOnFailedConnect(true), nats.ReconnectWait(50*time.Millisecond), nats.MaxReconnects(-1))
			check(t, err)
			defer conn.Close()
			js, err := jetstream.New(conn)
			check(t, err)
			settings := jetstream.StreamConfig{
				Name: "HOOKS", Subjects: []string{"hooks"}, Replicas: 3, MaxMsgs: 2, Discard: jetstream.DiscardNew, Duplicates: 24 * time.Hour,
			}
			var stream jetstream.Stream
			apply := func() error {
				ctx, cancel := context.WithTimeout(t.Context(), time.Second)
				defer cancel()
				stream, err = js.CreateOrUpdateStream(ctx, settings)
				return err
			}
			natstest.Retry(t, apply)

			events := numberedEvents(g, 5)
			var ids []event.DeliveryID
			for _, event := range events {
				ids = append(ids, g.Post(event))
			}
			g.Run(50*time.Millisecond, "a retry of each event that did not fit", func() bool {
				return !slices.ContainsFunc(ids, func(id event.DeliveryID) bool {
					d := g.Delivery(id)
					return d.State == event.Pending && d.Last.Number < 2
				})
			})
			if delivered, stored := g.Count(event.Delivered), streamBodies(t, g, stream); delivered != 2 || len(stored) != 2 {
				t.Fatalf("%d are delivered, and the stream holds %s", delivered, strings.Join(stored, " "))
			}

			settings.MaxMsgs = -1
			natstest.Retry(t, apply)
			g.Run(50*time.Millisecond, "the rest", func() bool { return g.Count(event.Delivered) == len(events) })
			expectEachOnce(t, "the stream", streamBodies(t, g, stream), events)
		})
	}
}
