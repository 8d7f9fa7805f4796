package provider

import (
	"holdfast/internal/identity"
	"holdfast/internal/webhook"
)

// Outcome is what verification makes of a request. The zero value refuses.
type Outcome uint8

// The outcomes.
const (
	Rejected  Outcome = iota // answered 401 and quarantined
	Event                    // authentic: stored and delivered
	Handshake                // authentic: answered and stored, never delivered
	Ping                     // unsigned, yet the provider needs an answer: never stored
)

// Reason says why a request was rejected. The set is fixed, so it can label a metric.
type Reason string

// The reasons.
const (
	SignatureMissing   Reason = "signature_missing"
	SignatureMalformed Reason = "signature_malformed"
	SignatureMismatch  Reason = "signature_mismatch"
	TimestampStale     Reason = "timestamp_stale"
)

// Verdict is the result of verifying one request.
type Verdict struct {
	Outcome Outcome
	Reason  Reason // set when Rejected
	// Secret is the index of the secret that matched, or -1 when none was involved.
	Secret    int
	EventID   string
	EventType string
	// DedupeKeys are one-time tokens, which make the request a duplicate if one was seen before.
	DedupeKeys []string
	// Identity is what a request with an event ID is compared with earlier ones by.
	Identity identity.Event
	Answer   Answer // unset when Rejected
}

// Answer is the response that a provider needs.
type Answer struct {
	Status      int
	ContentType string
	Headers     webhook.Headers
	Body        []byte
}
