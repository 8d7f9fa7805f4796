package clock

// Signal wakes one goroutine. Sends that it has not seen yet count as one.
type Signal chan struct{}

// NewSignal returns one that has not been sent.
func NewSignal() Signal { return make(Signal, 1) }

// Send never waits.
func (s Signal) Send() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Clear takes back a Send.
func (s Signal) Clear() {
	select {
	case <-s:
	default:
	}
}
