package gateway

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"

	"holdfast/internal/config"
	"holdfast/internal/event"
	"holdfast/internal/lineage"
	"holdfast/wal"
)

const (
	lineageRecords wal.Records[[]byte] = "lineage"
	lineageKey     string              = "record"
)

// followLineage returns cfg with its Past, once that is durable. It writes only if something has changed.
func (g *Gateway) followLineage(cfg *config.Config) (*config.Config, error) {
	before, err := lineageRecords.Get(g.Store, lineageKey)
	if errors.Is(err, wal.ErrHealing) && g.Store.AwaitHealing(context.Background()) {
		before, err = lineageRecords.Get(g.Store, lineageKey)
	}
	if err != nil && !errors.Is(err, wal.ErrNotFound) { // it may pass, so the record must not be replaced
		return nil, fmt.Errorf("reading the record of earlier configurations: %w", err)
	}
	totals := g.Store.Totals()
	cfg, record, err := lineage.Follow(lineage.Stored{
		Record: before, HashKey: g.Store.HashKey(), Now: g.Store.Now(), Waiting: g.waitingRequests,
		Sources: keySet(totals.Sources), Destinations: keySet(totals.Destinations),
	}, cfg, g.options.Log)
	if err == nil && !bytes.Equal(record, before) {
		err = g.Store.Save(lineageRecords.Put(lineageKey, record))
	}
	return cfg, err
}

func keySet[T any](m map[string]T) map[string]bool {
	set := make(map[string]bool, len(m))
	for name := range m {
		set[name] = true
	}
	return set
}

// waitingRequests is lineage.Stored's Waiting. What it cannot read stays held, and is tried again at the next reload.
func (g *Gateway) waitingRequests(onlyHeld bool) iter.Seq[*event.Request] {
	var queries []wal.DeliveryQuery
	for name, totals := range g.Store.Totals().Destinations {
		for connection := range totals.HeldByConnection {
			queries = append(queries, wal.DeliveryQuery{Destination: name, Connection: connection})
		}
		if !onlyHeld {
			queries = append(queries, wal.DeliveryQuery{Destination: name, Stage: event.Queued},
				wal.DeliveryQuery{Destination: name, Stage: event.Scheduled})
		}
	}
	return func(yield func(*event.Request) bool) {
		const sample = 256
		seen := map[event.ID]bool{}
		for _, q := range queries {
			ids, _ := g.Store.DeliveryIDs(q, wal.Span{}, sample)
			for _, id := range ids {
				if seen[id.Request] {
					continue
				}
				seen[id.Request] = true
				if r, err := g.Store.Request(id.Request); err == nil && !yield(r) {
					return
				}
			}
		}
	}
}
