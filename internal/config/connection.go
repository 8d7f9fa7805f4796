package config

import (
	"errors"
	"strings"

	"holdfast/internal/provider"
	"holdfast/internal/route"
)

// connection needs the sources and destinations resolved, and is called in the order of names.
func (l *loader) connection(name string, file *fileSchema) *Connection {
	f := file.Connections[name]
	c := &Connection{Name: name, Source: f.Source.value, Destination: f.Destination.value, Rule: l.rule(name, f)}
	source := lookUp(l, f.Source, "source", l.config.Sources)
	destination := lookUp(l, f.Destination, "destination", l.config.Destinations)
	if source != nil && source.Verifier != nil {
		source.Connections = append(source.Connections, c)
		if f.Events.present && !source.Verifier.YieldsEventType() {
			l.fail(f.Events.place, "would match nothing, since source %q yields no event type; "+
				"set its event_type, or use filter", source.Name)
		}
		if destination != nil {
			l.checkSigning(source, destination, f, file.Destinations[destination.Name])
		}
	}
	l.checkName(f.place, name)
	return c
}

func lookUp[T any](l *loader, name Setting[string], kind string, defined map[string]*T) *T {
	found := defined[name.value]
	switch {
	case !name.present:
		l.fail(name.place, "is required: the name of a %s", kind)
	case found != nil:
	case !madeOf(name.value, nameCharacters): // perhaps a URL, so not for repeating
		l.fail(name.place, "must be the NAME of a [%ss.NAME] table", kind)
	default:
		l.fail(name.place, "there is no %s %q; %s", kind, name.value, suggest(name.value, sortedKeys(defined)))
	}
	return found
}

func (l *loader) rule(name string, f *connectionSchema) *route.Rule {
	if f.Events.present && len(f.Events.value) == 0 {
		l.fail(f.Events.place, "is empty, which could mean all events or none; leave it out to take all")
	}
	for _, pattern := range f.Events.value {
		if strings.Contains(pattern, ",") {
			l.fail(f.Events.place, `each pattern needs its own quotes, as in ["push", "release*"]`)
		}
	}
	for _, expression := range []Setting[string]{f.Filter, f.Transform, f.OrderBy} {
		if expression.present && strings.TrimSpace(expression.value) == "" {
			l.fail(expression.place, "is empty; write a jq expression or leave the key out")
		}
	}
	rule, err := route.Compile(route.Spec{
		Events:    f.Events.value,
		Filter:    f.Filter.value,
		Transform: f.Transform.value,
		OrderBy:   f.OrderBy.value,
		MaxBody:   l.bodyLimit(f.JQMaxBody, route.DefaultMaxBody),
		Timeout:   positive(l, f.JQTimeout, route.DefaultTimeout),
	})
	if wrong, ok := errors.AsType[*route.Error](err); ok {
		l.fail(l.keyOf(f.place, "connections", name, wrong.Setting), "%s", printable(wrong.Message))
	} else if err != nil {
		l.fail(f.place, "%v", err)
	}
	return rule
}

func (l *loader) checkSigning(source *Source, d *Destination, f *connectionSchema, written *destinationSchema) {
	if l.failed(written.Sign.place) || l.failed(written.Secret.place) {
		return
	}
	_, err := d.SignerFor(source)
	if wrong, ok := errors.AsType[*provider.OptionError](err); !ok && err != nil {
		l.fail(f.place, "%v", err)
	} else if ok && wrong.Key == "secret" {
		l.fail(written.Secret.place, "to sign requests from source %q, it %s", source.Name, wrong.Message)
	} else if ok {
		l.fail(f.Destination.place, "destination %q %s", d.Name, wrong.Message)
	}
}

// SignerFor returns what signs a source's deliveries to d, or why d may not sign them.
func (d *Destination) SignerFor(source *Source) (*provider.Signer, error) {
	options := provider.SignOptions{Mode: string(d.Sign), Secret: d.Secret, HasURL: d.HTTP}
	return provider.NewSigner(source.Verifier, options)
}
