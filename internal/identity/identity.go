// Package identity tells what a request is to an earlier one with the same
// event ID: the same event, another event, or a conflict between the two.
package identity

import "holdfast/internal/webhook"

// Event is what a request is compared by.
type Event struct {
	Key string // stands for the whole event ID; "" if there is none
	Marks
	Judge Judge
	// Tentative says that the request may repeat an earlier one, but that no later one repeats it.
	Tentative bool
}

// Marks are digests of a request. They are stored with its dedupe
// key, and so outlast it. A digest of 0 is not known.
type Marks struct {
	Type uint32
	Copy uint32 // of the fields that tell the copies of one event apart, such as a hook ID
	// Bytes is of the body as it came, less the fields that change between retries.
	Bytes uint64
	// Content is of the same, however it is serialised. That takes a parse, so only a repeat has it.
	Content uint64
}

// SameBody reports whether the marks show two bodies to be equal.
func (m Marks) SameBody(other Marks) bool {
	return m.Bytes != 0 && m.Bytes == other.Bytes || m.Content != 0 && m.Content == other.Content
}

// Relation is what a request is to an earlier one with its event ID.
type Relation uint8

// The relations.
const (
	Distinct Relation = iota // another event
	Conflict                 // it has the same event's ID, and says something else
	Same
)

// Comparison is the result of reading two requests.
type Comparison struct {
	Relation    Relation
	Differences []string // of a conflict: the first few fields that differ
}

// Judge holds one source's rules.
type Judge interface {
	// Relate goes by marks alone. It is cheap enough for the store's writer.
	Relate(earlier, later Marks) Relation
	// Content returns a request's Marks.Content.
	Content(r *webhook.Request) uint64
	// Compare reads both requests.
	Compare(earlier, later *webhook.Request) Comparison
}

// Digest is the same on every node that receives the same event, and is never 0.
func (e *Event) Digest() uint64 { return Mix(Mix(Texts(e.Key), e.Bytes), uint64(e.Type)) }
