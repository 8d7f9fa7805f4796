package upkeep

import (
	"maps"
	"testing"

	"holdfast/wal"
)

func TestRejectedRequestsAreNotToldAsHistory(t *testing.T) {
	history, rejected := []int{}, map[string]int{}
	s := sweeper{Keeper: New(Options{
		OnEarlyRemoval:    func(requests int) { history = append(history, requests) },
		OnRejectedRemoval: func(source string, requests int) { rejected[source] += requests },
	})}
	s.tellOfRemoval(wal.Swept{Removed: 10, Unspared: map[string]int{"a": 3, "b": 5}})
	s.tellOfRemoval(wal.Swept{Removed: 1, Unspared: map[string]int{"a": 1}})
	if len(history) != 1 || history[0] != 2 || !maps.Equal(rejected, map[string]int{"a": 4, "b": 5}) {
		t.Errorf("told of %v finished requests and of %v rejected ones", history, rejected)
	}
}
