package event

// Every change of a request's State is one of the functions in this file. Each returns the request
// as it is afterwards, and whether the change applies to one in that state. If not, the request
// comes back as it was. A request that has just arrived has no state.

// Accept makes a verified request an event with a delivery on each route.
// If it has none and must have one, it is kept as unrouted until a person decides.
func Accept(r Request, routes []Route, mustHaveRoute bool) (Request, bool) {
	if r.State != 0 {
		return r, false
	}
	r.State, r.Routes, r.NeedsRoute = Accepted, routes, mustHaveRoute && len(routes) == 0
	return r, true
}

// AcceptHandshake notes that a verified request is a provider's check of the URL, which is not delivered.
func AcceptHandshake(r Request) (Request, bool) {
	if r.State != 0 {
		return r, false
	}
	r.State = Handshake
	return r, true
}

// Reject notes why a request was refused, and whether it may well have been the provider's.
func Reject(r Request, reason string, plausible bool) (Request, bool) {
	if r.State != 0 {
		return r, false
	}
	r.State, r.Reason, r.Plausible = Rejected, reason, plausible
	return r, true
}

// MarkDuplicate takes the deliveries from an event, since it repeats the original.
func MarkDuplicate(r Request, original ID) (Request, bool) {
	if r.State != Accepted {
		return r, false
	}
	r.State, r.Original, r.Routes, r.NeedsRoute = Duplicate, original, nil, false
	return r, true
}

// MarkConflicting makes an event wait for a person, since it has the original's event ID and other content.
func MarkConflicting(r Request, original ID, differences []string) (Request, bool) {
	r, applies := MarkDuplicate(r, original)
	if applies {
		r.State, r.Conflicted, r.Differences = Conflicting, true, differences
	}
	return r, applies
}

// ResolveConflict notes a person's decision: the request is an event of its own, or else a duplicate.
func ResolveConflict(r Request, ownEvent bool) (Request, bool) {
	if r.State != Conflicting {
		return r, false
	}
	if r.State = Duplicate; ownEvent {
		r.State = Accepted
	}
	return r, true
}
