package wire

// TestEvent is what a test event holds. The zero value is a sample with a fresh ID, whose type is plainly a test's.
type TestEvent struct {
	// EventType has to agree with a Body from which the source reads the type.
	EventType string `json:"event_type,omitempty"`
	Body      Bytes  `json:"body,omitempty"`
}
