package doctor

import (
	"context"

	"holdfast/internal/config"
	"holdfast/scheduler/transport"
	"holdfast/scheduler/transport/broker"
	"holdfast/scheduler/transport/jetstream"
	"holdfast/scheduler/transport/kafka"
	"holdfast/scheduler/transport/rabbitmq"
)

var brokers = map[string]func(*config.Destination) transport.Transport{
	"nats": jetstream.New, "kafka": kafka.New, "amqp": rabbitmq.New, "amqps": rabbitmq.New,
}

// inspectBroker looks for settings under which "delivered" would not last. It has nothing to say of other destinations.
func inspectBroker(ctx context.Context, d *config.Destination) (findings []Finding) {
	open := brokers[d.URL.URL.Scheme]
	if open == nil {
		return nil
	}
	link := open(d).(broker.Transport)
	defer link.Close()
	risks, err := link.Inspect(ctx)
	if err != nil {
		findings = one(fail("%s", cause(ctx, err)).
			fix("Check the URL, credentials and TLS settings under [destinations.%s]. Holdfast creates no stream, topic, exchange or queue.", d.Name))
	} else if len(risks) == 0 {
		findings = one(ok("the login works, and no setting was seen that drops confirmed messages"))
	}
	for _, risk := range risks {
		finding := Finding{Result: Warn, Text: risk.Text, Fix: risk.Fix}
		if risk.Unknown {
			finding.Result = Unknown
		}
		findings = append(findings, finding)
	}
	for i := range findings {
		findings[i].Check = "broker"
	}
	return findings
}
