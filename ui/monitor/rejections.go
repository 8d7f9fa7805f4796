package monitor

import (
	"time"

	"holdfast/ingest"
	"holdfast/internal/provider"
)

const (
	// A stranger seldom sends a signature in the provider's form; a provider with another secret always does.
	badSignaturesInARow = 3
	// Among requests that verify, it takes more, with no gap of runGap between them.
	badSignaturesInARun = 10
	runGap              = 10 * time.Minute
	// Other refusals are what a scanner gets, but also a provider that has no secret set. A scanner moves on.
	minutesOfRefusals = 10
	forgetRejections  = 24 * time.Hour
)

// rejections is the evidence that a source is turning its own provider away.
type rejections struct {
	InARow  int           `json:"in_a_row"` // bad signatures since a request verified
	Minutes int           `json:"minutes"`  // with another refusal, since a request verified
	Last    time.Time     `json:"last"`
	Reason  ingest.Reason `json:"reason"`
	Run     int           `json:"run"`
	RunEnd  time.Time     `json:"run_end"`
	Kept    bool          `json:"kept,omitempty"` // any of them, with its body
}

func (r *rejections) verified() { r.InARow, r.Minutes = 0, 0 }

// isNoise reports whether a rejection is of a browser or a broken connection, and not of the provider.
func isNoise(r ingest.Report) bool {
	return !r.Plausible && (r.Reason == ingest.MethodNotAllowed || r.Reason == ingest.BodyIncomplete)
}

// add reports whether the rejection counts.
func (r *rejections) add(report ingest.Report) bool {
	reason, at := report.Reason, report.At
	if isNoise(report) {
		return false
	}
	gap := at.Sub(r.Last)
	if gap >= forgetRejections {
		*r = rejections{}
	}
	r.Kept = r.Kept || report.Kept
	switch reason {
	case provider.SignatureMismatch, provider.TimestampStale:
		if !at.Before(r.RunEnd) {
			r.Run = 0
		}
		r.InARow = min(r.InARow+1, badSignaturesInARow)
		r.Run, r.RunEnd = min(r.Run+1, badSignaturesInARun), at.Add(runGap)
	default:
		if gap.Abs() < time.Minute {
			return false
		}
		r.Minutes = min(r.Minutes+1, minutesOfRefusals)
	}
	r.Last, r.Reason = at, reason
	return true
}

func (r *rejections) alarming(now time.Time) bool {
	if r.Run == badSignaturesInARun && now.Before(r.RunEnd) {
		return true
	}
	return (r.InARow == badSignaturesInARow || r.Minutes == minutesOfRefusals) && now.Sub(r.Last) < forgetRejections
}

// rejected notes a rejection that may have cost a real event. The caller holds mu.
func (m *Monitor) rejected(s *source, r ingest.Report) {
	if r.PushedOut > 0 {
		m.happened(quarantineDropped, r.Source, int64(r.PushedOut), r.At, "")
	}
	if isNoise(r) || !r.Plausible && !s.LastRequest.IsZero() {
		return // a stranger. Until a request has passed, though, it may be a provider with no secret set.
	}
	i := m.happened(requestRejected, r.Source, 1, r.At, string(r.Reason))
	if !r.ID.IsZero() {
		i.LastID = r.ID.String()
	}
	if !r.Kept {
		i.Lost, i.LostDetail = i.Lost+1, i.Detail
	}
	if r.Dropped && r.Plausible {
		m.happened(quarantineDropped, r.Source, 1, r.At, "")
	}
}

// unreject takes a request that has now verified off the source's rejections. The caller holds mu.
func (m *Monitor) unreject(r ingest.Report) {
	k := key{requestRejected.name, r.Source}
	if i := m.incidents[k]; i != nil && i.Count > i.Lost && !r.At.Before(i.Since.Truncate(time.Millisecond)) {
		if i.Count, i.LastID = i.Count-1, ""; i.Count == 0 {
			delete(m.incidents, k)
		} else if i.Count == i.Lost {
			i.Detail = i.LostDetail
		}
	}
}
