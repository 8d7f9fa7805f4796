package jetstream

import (
	"fmt"
	"strings"
	"unicode"

	"holdfast/internal/config"
	"holdfast/scheduler/transport/broker"
)

// maxSubjectLength leaves room for a reply subject in the 4 KiB of a NATS control line.
const maxSubjectLength = 1024

// Kind is the destination with a nats:// URL.
var Kind = config.Kind{
	Name:    "a nats:// URL",
	Schemes: []config.Scheme{{Name: "nats", Port: "4222", TLS: config.TLSByKey, PublicPath: true, Check: checkSubject}},
	Keys:    keys{},
	Traits:  config.Traits{Relays: true},
}

// checkSubject allows wildcards, which a source may pull from.
func checkSubject(e config.Endpoint) error {
	if err := broker.CheckPathOnly(e); err != nil {
		return err
	}
	subject := e.Target()
	unfit := func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }
	hasEmptyWord := strings.Contains("."+subject+".", "..")
	if hasEmptyWord || strings.ContainsFunc(subject, unfit) || len(subject) > maxSubjectLength {
		return fmt.Errorf("the URL's path must be a subject: words joined by dots, with no spaces, in up to %d bytes",
			maxSubjectLength)
	}
	return nil
}

type keys struct{}

func (keys) Read(t *config.Table) config.Settings {
	if strings.ContainsAny(t.Server.URL.Target(), "*>") {
		t.FailURL("cannot publish to a subject with a wildcard")
	}
	return broker.Settings{Server: t.Server, Protocol: protocol{}}
}
