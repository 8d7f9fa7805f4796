// Package finding is what a check of `holdfast doctor` reports, so that each
// kind of destination can bring a check of its own.
package finding

import "fmt"

// Result is the outcome of a check.
type Result string

// The outcomes.
const (
	OK      Result = "ok"
	Warn    Result = "warn"
	Fail    Result = "fail"
	Unknown Result = "unknown" // could not be checked from here
)

// Finding is one thing that a check saw. Its text may quote a stranger's server.
type Finding struct {
	Check   string `json:"check"`
	Subject string `json:"subject,omitempty"` // a name, key, file or address
	Result  Result `json:"result"`
	Text    string `json:"text"`
	Fix     string `json:"fix,omitempty"` // given for every result but OK
}

// Saying returns a finding with this result.
func (r Result) Saying(format string, args ...any) Finding {
	return Finding{Result: r, Text: fmt.Sprintf(format, args...)}
}

// Advise says what to do about f.
func (f Finding) Advise(format string, args ...any) Finding {
	f.Fix = fmt.Sprintf(format, args...)
	return f
}

// About gives f a subject other than its check's.
func (f Finding) About(subject string) Finding {
	f.Subject = subject
	return f
}

// Under lists f under a name other than its check's.
func (f Finding) Under(check string) Finding {
	f.Check = check
	return f
}
