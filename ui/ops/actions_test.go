package ops

import (
	"encoding/json"
	"slices"
	"testing"
	"time"

	"holdfast/internal/clock"
	"holdfast/internal/testkit/disktest"
	"holdfast/replay"
	"holdfast/wal"
)

// firstReleaseActions are as the first release stored them.
var firstReleaseActions = []string{
	`{"id":"act_000000000001","time":"2027-01-02T03:00:00Z","action":"discard","subject":"job_38pmavxr00007yt8tdhg",` +
		`"ids":["dlv_38pmavxr00005yt8tdhg_1"],"id_count":1,"selected":1}`,
	`{"id":"act_000000000002","time":"2027-01-02T03:00:00Z","action":"job.pause",` +
		`"subject":"job_38pmavxr0000byt8tdhg","filter":{"state":"dead","destination":"b"}}`,
}

func TestActionsFollowOnFromTheFirstReleaseAndArePruned(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	now := clock.NewFake(time.Date(2027, 1, 2, 3, 0, 0, 0, time.UTC))
	store, err := wal.Open(wal.Options{Dir: "/data", FS: disktest.New().FS(), Clock: now})
	must(err)
	defer func() { must(store.Close()) }()
	for i, text := range firstReleaseActions {
		must(store.Save(wal.Records[[]byte](actions).Put(actionID(uint64(i+1)), []byte(text))))
	}
	log := &auditLog{store: store, clock: now}
	addAndList := func(verb string) (all []string) {
		j := replay.Job{ID: "job_1"}
		j.Kind, j.Selected, j.Filter.State = replay.Retry, 7, "dead"
		writes, err := log.addForJob(verb, j)
		must(err)
		must(store.Save(writes...))
		for stored, err := range actions.Scan(store, "", "", false) {
			must(err)
			text, _ := json.Marshal(stored.Value)
			all = append(all, string(text))
		}
		return all
	}

	want := append(slices.Clone(firstReleaseActions),
		`{"id":"act_000000000003","time":"2027-01-02T03:00:00Z","action":"retry",`+
			`"subject":"job_1","filter":{"state":"dead"},"selected":7}`)
	if got := addAndList("start"); !slices.Equal(got, want) {
		t.Errorf("got %q\nwant %q", got, want)
	}
	now.Advance(91 * 24 * time.Hour)
	want = []string{`{"id":"act_000000000004","time":"2027-04-03T03:00:00Z","action":"job.cancel","subject":"job_1",` +
		`"filter":{"state":"dead"}}`}
	if got := addAndList("cancel"); !slices.Equal(got, want) {
		t.Errorf("after 91 days, got %q", got)
	}
}
