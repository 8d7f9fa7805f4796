package console

import "holdfast/internal/wire"

// tone is what a colour means. It is a class in the style sheet.
type tone string

const (
	neutral tone = "neutral"
	good    tone = "good"
	busy    tone = "busy"
	warn    tone = "warn"
	bad     tone = "bad"
)

// badge is a state, in a word and a colour.
type badge struct {
	Text string
	Tone tone
}

func badgeOf[S ~string](state S) badge {
	b := badge{capital(string(state)), neutral}
	switch string(state) {
	case wire.Accepted, wire.Recovered, wire.Delivered, string(wire.JobDone):
		b.Tone = good
	case string(wire.LaneOK):
		b = badge{"Healthy", good}
	case wire.Pending, string(wire.JobRunning), string(wire.LaneRecovering):
		b.Tone = busy
	case wire.Unrouted, wire.Conflicting, wire.Held, string(wire.LanePaused),
		string(wire.LaneThrottled), string(wire.LaneFailing), string(wire.LaneRemoved):
		b.Tone = warn
	case wire.Rejected, "refused", wire.Dead, string(wire.LaneDown):
		b.Tone = bad
	}
	return b
}

func jobBadge(j wire.Job) badge {
	if j.State == wire.JobDone && j.Failed > 0 {
		return badge{"Done, with failures", warn}
	}
	return badgeOf(j.State)
}

func safetyBadge(s wire.Safety) badge {
	if s == wire.MaybeProcessed {
		return badge{capital(s.Words()), warn}
	}
	return badge{"Safe to resend: " + s.Words(), good}
}
