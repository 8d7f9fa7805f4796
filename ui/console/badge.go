package console

import "holdfast/internal/api"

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
	case api.Accepted, api.Recovered, api.Delivered, string(api.JobDone):
		b.Tone = good
	case string(api.LaneOK):
		b = badge{"Healthy", good}
	case api.Pending, string(api.JobRunning), string(api.LaneRecovering):
		b.Tone = busy
	case api.Unrouted, api.Conflicting, api.Held, string(api.LanePaused), string(api.LaneThrottled), string(api.LaneFailing), string(api.LaneRemoved):
		b.Tone = warn
	case api.Rejected, "refused", api.Dead, string(api.LaneDown):
		b.Tone = bad
	}
	return b
}

func jobBadge(j api.Job) badge {
	if j.State == api.JobDone && j.Failed > 0 {
		return badge{"Done, with failures", warn}
	}
	return badgeOf(j.State)
}

func safetyBadge(s api.Safety) badge {
	if s == api.MaybeProcessed {
		return badge{capital(s.Words()), warn}
	}
	return badge{"Safe to resend: " + s.Words(), good}
}
