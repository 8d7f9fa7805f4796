package kafka

import (
	"errors"
	"regexp"

	"holdfast/internal/config"
	"holdfast/scheduler/transport/broker"
)

const withLogin = "a kafka:// URL with a user and password"

// Kind is the destination with a kafka:// URL.
var Kind = config.Kind{
	Name:    withLogin,
	Schemes: []config.Scheme{{Name: "kafka", Port: "9092", TLS: config.TLSByKey, PublicPath: true, Check: checkTopic}},
	Keys:    keys{},
}

var topicName = regexp.MustCompile(`^[\w.-]+$`)

func checkTopic(e config.Endpoint) error {
	if err := broker.CheckPathOnly(e); err != nil {
		return err
	}
	if topic := e.Target(); !topicName.MatchString(topic) || len(topic) > 249 {
		return errors.New("the URL's path must be a topic: up to 249 letters, digits, dots, hyphens and underscores")
	}
	return nil
}

type keys struct {
	SASL config.Setting[string] `toml:"sasl"`
}

func (k keys) Read(t *config.Table) config.Settings {
	if k.SASL.Present() && t.Server.URL.URL.User == nil {
		t.Fail(k.SASL, "is only for "+withLogin)
	}
	sasl := t.OneOf(k.SASL, "plain", "scram-sha-256", "scram-sha-512")
	return broker.Settings{Server: t.Server, Protocol: protocol{sasl}}
}
