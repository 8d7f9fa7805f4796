package kafka

import (
	"context"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"holdfast/internal/finding"
)

// Inspect asks only the configured broker. Opening the session has shown that the topic exists.
func (p *publisher) Inspect(ctx context.Context) (risks []finding.Finding, _ error) {
	request := kmsg.NewPtrDescribeConfigsRequest()
	topic := kmsg.DescribeConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: p.topic}
	request.Resources = append(request.Resources, topic)
	response, err := request.RequestWith(ctx, p.batching.SeedBrokers()[0])
	if err != nil || len(response.Resources) != 1 || response.Resources[0].ErrorCode != 0 {
		return []finding.Finding{ //nolint:nilerr // a producer needs no right to see settings
			finding.Unknown.Saying("the broker did not show the topic's settings to this user").
				Advise("Check its min.insync.replicas and cleanup.policy with `kafka-configs.sh --describe`."),
		}, nil
	}
	for _, setting := range response.Resources[0].Configs {
		switch name, value := setting.Name, setting.Value; {
		case value == nil:
		case name == "min.insync.replicas" && *value == "1":
			risks = append(risks, finding.Warn.Saying(
				"the topic has min.insync.replicas=1, so a record may be confirmed with one copy, "+
					"which Kafka does not fsync").
				Advise("Give the topic three replicas and min.insync.replicas=2."))
		case name == "unclean.leader.election.enable" && *value == "true":
			risks = append(risks, finding.Warn.Saying(
				"a replica that lacks confirmed records may become the topic's leader").
				Advise("Set unclean.leader.election.enable=false."))
		case name == "cleanup.policy" && strings.Contains(*value, "compact"):
			risks = append(risks, finding.Warn.Saying(
				"the topic is compacted, so it keeps only the last event of each order_by key, "+
					"and refuses events without one").
				Advise("Set cleanup.policy=delete."))
		}
	}
	return risks, nil
}
