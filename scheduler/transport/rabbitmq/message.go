package rabbitmq

import (
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"

	"holdfast/scheduler/transport"
	"holdfast/scheduler/transport/broker"
	"holdfast/scheduler/transport/envelope"
)

const (
	// propertiesBytes is room in a frame for everything but the headers.
	propertiesBytes = 2 << 10
	// headerBytes is the most that AMQP adds to one header.
	headerBytes = 11
	// maxShortString is the most bytes in a name or a property.
	maxShortString = 255
)

func publishing(m *transport.Message, frameSize int) (*amqp.Publishing, error) {
	headers := envelope.ToHeaders(m, obeyed)
	table := make(amqp.Table, len(headers))
	size := propertiesBytes
	for _, h := range headers {
		size += len(h.Name) + len(h.Value) + headerBytes
		switch earlier := table[h.Name].(type) {
		case string:
			table[h.Name] = []any{earlier, h.Value}
		case []any:
			table[h.Name] = append(earlier, h.Value)
		default:
			table[h.Name] = h.Value
		}
	}
	// Headers cannot span frames, and the broker hangs up on a frame that is too long.
	if size > frameSize {
		return nil, broker.NotStored(transport.TooLarge,
			"the headers need about %d bytes and the broker's frame_max is %d", size, frameSize)
	}
	return &amqp.Publishing{
		Headers:         table,
		DeliveryMode:    amqp.Persistent,
		MessageId:       m.DeliveryID,
		Timestamp:       m.ReceivedAt,
		Type:            property(m.EventType),
		ContentType:     property(m.Headers.Get("Content-Type")),
		ContentEncoding: property(m.Headers.Get("Content-Encoding")),
		Body:            m.Body,
	}, nil
}

// property returns value if it fits one of AMQP's short strings. The headers hold it either way.
func property(value string) string {
	if len(value) > maxShortString || !envelope.IsPlainValue(value) {
		return ""
	}
	return value
}

// obeyed reports whether the broker or a common plugin acts on a header. They match by case.
func obeyed(name string) bool {
	switch name {
	case "CC", "BCC", "x-delay", "x-death", "x-delivery-count", "x-acquired-count", "x-deduplication-header",
		"x-cache-ttl", "x-received-from", "x-shovelled":
		return true
	}
	return strings.HasPrefix(name, "x-stream-") || strings.HasPrefix(name, "x-first-death-") ||
		strings.HasPrefix(name, "x-last-death-")
}
