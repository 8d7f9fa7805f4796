package broker

import (
	"context"
	"fmt"
)

// Risk is a setting under which a broker loses messages that it has confirmed.
type Risk struct {
	Text, Fix string
	// Unknown says that the broker does not tell its clients this setting.
	Unknown bool
}

// Riskf returns a risk that the broker has shown.
func Riskf(fix, format string, args ...any) Risk {
	return Risk{Text: fmt.Sprintf(format, args...), Fix: fix}
}

// Inspect logs in as a delivery would, and asks what would become of a message,
// without publishing one. An error means that a delivery would fail too.
func (t Transport) Inspect(ctx context.Context) ([]Risk, error) {
	publisher, session, err := t.Get(ctx)
	if err != nil {
		return nil, err
	}
	defer session.DropIfLate(ctx)()
	return publisher.Inspect(ctx)
}
