package doctor

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"holdfast/internal/finding"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/twmb/franz-go/pkg/kfake"

	"holdfast/internal/testkit/natstest"
)

func TestStreamsThatDropWhatTheyConfirm(t *testing.T) {
	server, text := natstest.Start(t), "[destinations]\n"
	streams := map[string]jetstream.StreamConfig{
		"good":     {MaxMsgs: 5, Discard: jetstream.DiscardNew},
		"bounded":  {MaxMsgs: 5},
		"memory":   {Storage: jetstream.MemoryStorage},
		"interest": {Retention: jetstream.InterestPolicy},
		"mute":     {NoAck: true},
	}
	var good jetstream.Stream
	for name, settings := range streams {
		settings.Name, settings.Subjects = name, []string{name}
		if stream := natstest.CreateStream(t, server, settings); name == "good" {
			good = stream
		}
		text += fmt.Sprintf("%s.url = '%s/%[1]s'\n", name, server.ClientURL())
	}
	report := configured(t, text+"missing.url = '"+server.ClientURL()+"/missing'").run()
	expect(t, report, "broker", finding.OK, "good: ")
	expect(t, report, "broker", finding.Warn, "bounded: when the stream is full it drops")
	expect(t, report, "broker", finding.Warn, "memory: the stream is in memory")
	expect(t, report, "broker", finding.Warn, "interest: the stream has interest retention and no consumer")
	expect(t, report, "broker", finding.Fail, "mute: the stream has no_ack")
	expect(t, report, "broker", finding.Fail, "missing: no stream holds the subject")
	if info, err := good.Info(t.Context()); err != nil || info.State.LastSeq > 0 {
		t.Errorf("doctor has published: %+v, %v", info, err)
	}
}

func TestTopicsThatDropWhatTheyConfirm(t *testing.T) {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "hooks"))
	must(t, err)
	defer cluster.Close()
	report := configured(t, fmt.Sprintf("[destinations]\nlone.url = 'kafka://%s/hooks'\nmissing.url "+
		"= 'kafka://%[1]s/missing'", cluster.ListenAddrs()[0])).run()
	expect(t, report, "broker", finding.Warn, "lone: the topic has min.insync.replicas=1")
	expect(t, report, "broker", finding.Fail, "missing: UNKNOWN_TOPIC")
}

func TestRabbitMQHidesItsOverflow(t *testing.T) {
	url := os.Getenv("HOLDFAST_TEST_AMQP_URL")
	if url == "" && os.Getenv("CI") != "true" {
		t.Skip("HOLDFAST_TEST_AMQP_URL is not set; in bash, run: source .ci/rabbitmq.sh && start_rabbitmq")
	}
	report := configured(t, fmt.Sprintf(`[destinations]
there.url = "%[1]s?exchange=amq.topic"
queue.url = "%[1]s?queue=missing"
exchange.url = "%[1]s?exchange=missing"
stranger.url = "%[2]s?queue=missing"`, url, strings.Replace(url, ":guest@", ":wrong@", 1))).run()
	expect(t, report, "broker", finding.Unknown, "overflow = reject-publish")
	expect(t, report, "broker", finding.Fail, "queue: the queue does not exist")
	expect(t, report, "broker", finding.Fail, "exchange: the exchange does not exist")
	expect(t, report, "broker", finding.Fail, "refused the credentials")
}
