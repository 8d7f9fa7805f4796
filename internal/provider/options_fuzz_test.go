package provider

import (
	"errors"
	"testing"
)

// FuzzOptions checks that templates, field names and keys are either taken or blamed on a setting.
func FuzzOptions(f *testing.F) {
	for _, name := range []string{"hmac", "basic", "sendgrid", "discord", "adyen", "standard-webhooks"} {
		f.Add(name, "whsec_c2VjcmV0", "{timestamp}.{body}", "body:a.b")
	}
	f.Fuzz(func(t *testing.T, name, secret, template, eventID string) {
		o := Options{Provider: name, Secrets: []string{secret}, EventID: eventID}
		if name == "hmac" {
			o.Header, o.Template, o.TimestampHeader = "X-Signature", template, "X-Timestamp"
		}
		_, err := New(o)
		if _, named := errors.AsType[*OptionError](err); err != nil && !named {
			t.Errorf("%v names no setting", err)
		}
	})
}
