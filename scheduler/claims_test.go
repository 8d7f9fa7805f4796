package scheduler

import (
	"testing"

	"holdfast/internal/event"
)

func TestSecondItemOfADeliveryWaitsForItsOwnRelease(t *testing.T) {
	c := newClaims()
	if !c.take(queuedItem(1)) || !c.take(queuedItem(2)) || c.take(queuedItem(1)) {
		t.Fatal("each delivery is claimed once")
	}
	if other, own := c.release(id(2)), c.release(id(1)); len(other.waiting) != 0 || len(own.waiting) != 1 {
		t.Errorf("the releases woke %d and %d", len(other.waiting), len(own.waiting))
	}
	if !c.take(queuedItem(1)) {
		t.Error("it cannot be claimed again")
	}
}

func TestOrderKeyHasOneHolder(t *testing.T) {
	c := newClaims()
	key := orderKey{"conn", "k"}
	takes := func(it item, key orderKey) bool { return c.take(it) && c.takeKey(it, key) }
	if !takes(queuedItem(1), key) || takes(queuedItem(2), key) || !takes(queuedItem(3), orderKey{"other", "k"}) {
		t.Fatal("a key is taken once on each connection")
	}
	c.release(id(2))
	second := &event.Delivery{ID: id(2), Connection: "conn", OrderKey: "k"}
	if !c.block(second) {
		t.Error("the key went with the claim that waited for it")
	}
	if woken := c.release(id(1)).waiting; len(woken) != 1 || woken[0].ID != id(2) || c.block(second) {
		t.Errorf("the release woke %v", woken)
	}
}

func TestProbesNeverPileUpBehindAClaim(t *testing.T) {
	c := newClaims()
	key, probe := orderKey{"conn", "k"}, queuedItem(2)
	probe.drawn = true
	c.take(queuedItem(1))
	c.takeKey(queuedItem(1), key)
	for range 3 {
		c.take(probe)
		c.takeKey(probe, key)
		c.release(probe.ID)
	}
	if waiting := c.release(id(1)).waiting; len(waiting) > 0 {
		t.Errorf("%d wait", len(waiting))
	}
}

func TestForgottenClaimsStandButReturnNothing(t *testing.T) {
	c := newClaims()
	key, first := orderKey{"conn", "k"}, queuedItem(1)
	first.connection = "conn"
	c.take(first)
	c.take(first)
	c.take(queuedItem(2))
	if c.forget(); !c.stopRouter(first) {
		t.Error("a router may pass a delivery that can yet join any key")
	}
	if c.takeKey(first, key); c.stopRouter(first) || c.takeKey(queuedItem(2), key) {
		t.Error("a delivery with its key stops others of that key, and no router")
	}
	if ended := c.release(id(1)); !ended.forgotten || len(ended.waiting) > 0 {
		t.Errorf("the claim was %+v", ended)
	}
}
