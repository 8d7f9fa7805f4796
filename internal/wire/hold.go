package wire

// Hold is why a pending or dead delivery cannot go on, and the ways out.
type Hold struct {
	Reason   string `json:"reason"`              // a clause, such as "destination app has left the configuration"
	Remedy   string `json:"remedy"`              // the change after which it goes on as it would have, such as "put destination app back"
	ReplayTo string `json:"replay_to,omitempty"` // the destination that a replay would send it to, if a replay can
}

// Advice words the ways out. them is "it" or "them".
func (h *Hold) Advice(them string) string {
	advice := "To send " + them + " as before, " + h.Remedy + ". Otherwise "
	if h.ReplayTo != "" {
		advice += "replay " + them + " to " + h.ReplayTo + ", or "
	}
	return advice + "discard " + them + "."
}

// HeldGroup is a destination's held deliveries of one connection, with the hold of the earliest.
type HeldGroup struct {
	Connection string `json:"connection"`
	Count      int64  `json:"count"`
	Hold
}
