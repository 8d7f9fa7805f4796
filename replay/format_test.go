package replay_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"holdfast/internal/event"
	"holdfast/replay"
	"holdfast/wal"
)

const (
	oldDiscard = "job_38pmavxr00007yt8tdhg"
	oldRetry   = "job_38pmavxr00009yt8tdhg"
	oldReplay  = "job_38pmavxr0000byt8tdhg"
)

// format1 is what the first release stored for three requests, each dead at a and b: a finished discard, and
// a running retry and a paused replay that have each started one delivery. Each is a space, a key and a value.
var format1 = [][3]string{
	{"job", oldDiscard, `{"id":"job_38pmavxr00007yt8tdhg","state":"done","kind":"discard","selected":1,"requests":1,` +
		`"destinations":{"b":1},"rate":0,"as_of":"2027-01-02T03:00:00Z","ids":["dlv_38pmavxr00005yt8tdhg_1"],` +
		`"id_count":1,"created_at":"2027-01-02T03:00:00Z","finished_at":"2027-01-02T03:00:00Z","delivered":0,` +
		`"failed":0,"skipped":1,"open":0,"remaining":0,"discarded":1,"skips":{"discarded":1},"done":1,"handed":0,` +
		`"digest":"4cd7e06e8d789151fb903843f67cf2b9adbe35b6aaf9128a4c7c851e48be0b4d"}`},
	{"job", oldRetry, `{"id":"job_38pmavxr00009yt8tdhg","state":"running","kind":"retry","selected":3,"requests":3,` +
		`"destinations":{"a":3},"rate":0.001,"as_of":"2027-01-02T03:00:00Z",` +
		`"filter":{"destination":"a","cause":"HTTP 500"},"created_at":"2027-01-02T03:00:00Z","delivered":0,` +
		`"failed":0,"skipped":0,"open":0,"remaining":0,"done":1,"handed":1,` +
		`"digest":"562a0444bd582065caa675b6e0e125b12e47a493beb9c4f0e606e889c24fab8a",` +
		`"keys":["8254c329a92850f6d539dd376f4816ee2764517da5e0235514af433164480d7a"]}`},
	{"job", oldReplay, `{"id":"job_38pmavxr0000byt8tdhg","state":"paused","kind":"replay","selected":2,"requests":2,` +
		`"destinations":{"b":2},"rate":0.001,"as_of":"2027-01-02T03:00:00Z",` +
		`"filter":{"state":"dead","destination":"b"},"reason":"paused by an operator",` +
		`"created_at":"2027-01-02T03:00:00Z","delivered":0,"failed":0,"skipped":0,"open":0,"remaining":0,"done":1,` +
		`"handed":1,"digest":"401d1b6dab2c36590c36fb9f3facfc455ae5696238181126cb7a828abee5d232",` +
		`"routing":"84a312c8c022171989ad0614ff43ee79"}`},
	{"job-key", "8254c329a92850f6d539dd376f4816ee2764517da5e0235514af433164480d7a", oldRetry},
	{"selection", oldRetry + "/000000000000", `[{"o":1,"i":"dlv_38pmavxr00001yt8tdhg_0","s":3},` +
		`{"o":1,"i":"dlv_38pmavxr00003yt8tdhg_0","s":3},{"o":1,"i":"dlv_38pmavxr00005yt8tdhg_0","s":3}]`},
	{"selection", oldReplay + "/000000000000", `[{"o":2,"i":"dlv_38pmavxr00001yt8tdhg_1","s":3,"n":2,"c":"b"},` +
		`{"o":2,"i":"dlv_38pmavxr00003yt8tdhg_1","s":3,"n":2,"c":"b"}]`},
}

// byName routes each connection to the destination of its name.
type byName struct{}

func (byName) Obstacle(*event.Delivery) event.Skip { return "" }

func (byName) Route(_ *event.Request, connection, _ string) (event.Route, bool) {
	return event.Route{Connection: connection, Destination: connection}, true
}

func TestJobsOfTheFirstReleaseAreReadAndFinished(t *testing.T) {
	w := newWorld(t)
	ids := w.bury(0, 3, "a", "b")
	ours := strings.NewReplacer(
		"dlv_38pmavxr00001yt8tdhg_0", ids[0], "dlv_38pmavxr00001yt8tdhg_1", ids[1],
		"dlv_38pmavxr00003yt8tdhg_0", ids[2], "dlv_38pmavxr00003yt8tdhg_1", ids[3],
		"dlv_38pmavxr00005yt8tdhg_0", ids[4],
	)
	for _, r := range format1 {
		check(t, w.store.Save(wal.Records[[]byte](r[0]).Put(r[1], []byte(ours.Replace(r[2])))))
	}
	for job, first := range map[string]event.Task{
		oldRetry:  {Op: event.OpRetry, ID: w.delivery(ids[0]).ID, State: event.Dead},
		oldReplay: {Op: event.OpReplay, ID: w.delivery(ids[1]).ID, State: event.Dead, Seen: 2, Connection: "b"},
	} {
		nothing := func([]event.Skip) []wal.Write { return nil }
		check(t, w.store.StepJob(wal.JobStep{Job: job, Tasks: []event.Task{first}, Routing: byName{}, Record: nothing}))
	}
	w.stop()
	w = boot(t, w.disk, w.clock, w.app)

	if j, err := w.Job(oldDiscard); j.State != replay.Done || j.Discarded != 1 || j.IDCount != 1 {
		t.Errorf("%+v, %v", j, err)
	}
	for id, again := range map[string]ask{
		oldRetry:  {Kind: replay.Retry, Filter: filter{Destination: "a", Cause: "HTTP 500"}, IdempotencyKey: "k"},
		oldReplay: {Kind: replay.Replay, Filter: filter{State: "dead", Destination: "b"}},
	} {
		if j, existing, err := w.Submit(t.Context(), again); j.ID != id || !existing {
			t.Errorf("the same submission gave %+v, %v", j, err)
		}
	}
	_, err := w.Resume(oldReplay)
	check(t, err)
	w.await(oldRetry, "the second retry", func(j replay.Job) bool { return j.Delivered == 2 })
	w.clock.Advance(1000 * time.Second)
	if retried, replayed := w.finish(oldRetry), w.finish(oldReplay); retried.Delivered != 3 || replayed.Delivered != 2 {
		t.Errorf("%+v\n%+v", retried, replayed)
	}
	if _, different := w.app.count("/"); different != 5 || w.dead("a") != 0 {
		t.Errorf("%d were sent, and %d are dead at a", different, w.dead("a"))
	}
}

func TestStoredJSONDoesNotChange(t *testing.T) {
	const newer = `{"id":"j","state":"cancelled","kind":"replay","selected":1,"requests":2,"destinations":{"a":3},` +
		`"maybe_processed":4,"left_out":{"x":5},"rate":6,"as_of":"2027-01-02T03:00:00Z","to_verify":7,"in_flight":8,` +
		`"filter":{"state":"a","source":"b","destination":"c","connection":"d","event_type":"e","event_id":"f",` +
		`"status":"g","cause":"h","job":"i","since":"j","until":"k","contains":"l"},"ids":["m"],"id_count":9,` +
		`"reason":"n","created_at":"2027-01-02T03:00:00Z","finished_at":"2027-01-02T03:00:01Z","delivered":10,` +
		`"failed":11,"skipped":12,"open":13,"remaining":14,"discarded":15,"skips":{"y":16},"verified":17,` +
		`"failures":{"z":18},"done":19,"handed":20,"digest":"o","routing":"p","keys":["q"],"following":21}`
	const newerTasks = `[{"o":2,"i":"dlv_38pmavxr00001yt8tdhg_1","s":3,"n":2,"j":"j","c":"b","d":1,"to":"b",` +
		`"t":"push","k":true}]`
	for _, r := range append(format1, [3]string{"job", "", newer}, [3]string{"selection", "", newerTasks}) {
		value := map[string]any{"job": new(replay.Job), "selection": new([]event.Task)}[r[0]]
		if value == nil {
			continue
		}
		check(t, json.Unmarshal([]byte(r[2]), value))
		if again, _ := json.Marshal(value); string(again) != r[2] {
			t.Errorf("%s\nis stored again as\n%s", r[2], again)
		}
	}
}
