// Package webhook holds the HTTP request that every other package passes around.
package webhook

const (
	// RequestIDHeader names the stored request, in its answer and in its deliveries.
	RequestIDHeader = "Holdfast-Request-Id"
	// RepeatHeader says "duplicate" or "conflicting" in the answer to a request that is not delivered for that reason.
	RepeatHeader = "Holdfast-Repeat"
)

// Request is an HTTP request exactly as it was sent. Once stored it is shared
// between goroutines, so code that changes one works on a copy.
type Request struct {
	Method  string
	Path    string // raw, never decoded or cleaned
	Query   string // raw, without the "?"
	Headers Headers
	Body    []byte
}

// Target returns the path and query as they stood in the request line.
func (r *Request) Target() string {
	if r.Query == "" {
		return r.Path
	}
	return r.Path + "?" + r.Query
}

// HeadSize returns how many bytes the target and the headers hold.
func (r *Request) HeadSize() int {
	size := len(r.Path) + len(r.Query)
	for _, h := range r.Headers {
		size += len(h.Name) + len(h.Value)
	}
	return size
}
