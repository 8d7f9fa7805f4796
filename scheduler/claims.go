package scheduler

import "holdfast/internal/event"

// claims keep a delivery from being worked on twice at once. They also keep two of one order
// key from being in flight together, which the store alone cannot when an earlier one is retried.
type claims struct {
	byID  map[event.DeliveryID]claim
	byKey map[orderKey]event.DeliveryID
}

// claim is a lane's hold on a delivery, from its turn until what became of it is stored.
type claim struct {
	key       orderKey // once it is about to be sent
	undecided bool     // it may yet join any key
	forgotten bool     // the window that it was taken from has been dropped, so it will be read again
	waiting   []item   // for this delivery, or for its key
}

type orderKey struct{ connection, key string }

func orderKeyOf(d *event.Delivery) orderKey { return orderKey{d.Connection, d.OrderKey} }

func newClaims() claims {
	return claims{map[event.DeliveryID]claim{}, map[orderKey]event.DeliveryID{}}
}

// take claims an item's delivery. If it is claimed already, the item waits for the release.
func (c *claims) take(it item) bool {
	if c.has(it.ID) {
		c.wait(it, it.ID)
		return false
	}
	c.byID[it.ID] = claim{undecided: !it.decided()}
	return true
}

// takeKey adds an order key to an item's claim. If another has that key, the item waits for its release.
func (c *claims) takeKey(it item, key orderKey) bool {
	own := c.byID[it.ID]
	holder, busy := c.byKey[key]
	if !busy {
		own.key, own.undecided = key, false
		c.byID[it.ID], c.byKey[key] = own, it.ID
	} else if !own.forgotten {
		c.wait(it, holder)
	}
	return !busy
}

func (c *claims) wait(it item, holder event.DeliveryID) {
	if it.drawn { // its own entry is still in the window
		return
	}
	it.request = nil
	other := c.byID[holder]
	other.waiting = append(other.waiting, it)
	c.byID[holder] = other
}

// release ends a claim, and returns it as it was.
func (c *claims) release(id event.DeliveryID) claim {
	ended := c.byID[id]
	delete(c.byID, id)
	if ended.key.key != "" {
		delete(c.byKey, ended.key)
	}
	return ended
}

// forget is for when the window is dropped. The claims stand, but nothing returns to the next window from them.
func (c *claims) forget() {
	for id, standing := range c.byID {
		standing.forgotten, standing.waiting = true, nil
		c.byID[id] = standing
	}
}

func (c *claims) has(id event.DeliveryID) bool {
	_, claimed := c.byID[id]
	return claimed
}

// block reports whether d, or its order key, is claimed.
func (c *claims) block(d *event.Delivery) bool {
	_, busy := c.byKey[orderKeyOf(d)]
	return busy || c.has(d.ID)
}

// stopRouter reports whether a router must wait at an item, as a probe or a round from before a reload has
// claimed it. Those behind it could otherwise join its order key first.
func (c *claims) stopRouter(it item) bool { return it.connection != "" && c.byID[it.ID].undecided }
