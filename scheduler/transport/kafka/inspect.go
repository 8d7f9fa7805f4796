package kafka

import (
	"context"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"holdfast/scheduler/transport/broker"
)

// Inspect asks only the configured broker. Opening the session has shown that the topic exists.
func (p *publisher) Inspect(ctx context.Context) (risks []broker.Risk, _ error) {
	request := kmsg.NewPtrDescribeConfigsRequest()
	request.Resources = []kmsg.DescribeConfigsRequestResource{{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: p.topic}}
	response, err := request.RequestWith(ctx, p.batching.SeedBrokers()[0])
	if err != nil || len(response.Resources) != 1 || response.Resources[0].ErrorCode != 0 {
		return []broker.Risk{{ //nolint:nilerr // a producer needs no right to see settings
			Text: "the broker did not show the topic's settings to this user", Unknown: true,
			Fix: "Check its min.insync.replicas and cleanup.policy with `kafka-configs.sh --describe`.",
		}}, nil
	}
	for _, setting := range response.Resources[0].Configs {
		switch name, value := setting.Name, setting.Value; {
		case value == nil:
		case name == "min.insync.replicas" && *value == "1":
			risks = append(risks, broker.Riskf("Give the topic three replicas and min.insync.replicas=2.",
				"the topic has min.insync.replicas=1, so a record may be confirmed with one copy, which Kafka does not fsync"))
		case name == "unclean.leader.election.enable" && *value == "true":
			risks = append(risks, broker.Riskf("Set unclean.leader.election.enable=false.",
				"a replica that lacks confirmed records may become the topic's leader"))
		case name == "cleanup.policy" && strings.Contains(*value, "compact"):
			risks = append(risks, broker.Riskf("Set cleanup.policy=delete.",
				"the topic is compacted, so it keeps only the last event of each order_by key, and refuses events without one"))
		}
	}
	return risks, nil
}
