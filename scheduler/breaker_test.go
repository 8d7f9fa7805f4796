package scheduler

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"holdfast/internal/event"
	"holdfast/wal"
)

// failRun fails different deliveries until the breaker opens, and returns how many that took.
func failRun(b *breaker, h health, now time.Duration) (n int) {
	for n = 1; !b.fail(id(n), h, noon, now); n++ {
	}
	return n
}

func TestOneDeliveryCannotOpenTheBreaker(t *testing.T) {
	var b breaker
	for range 100 {
		b.fail(id(1), healthUnreachable, noon, time.Hour)
	}
	if b.doubted() || b.open() {
		t.Errorf("the breaker is %+v", b)
	}
}

func TestBreakerGrowsPatientInARelapse(t *testing.T) {
	var b breaker
	var runs []int
	for range 5 {
		runs = append(runs, failRun(&b, healthFailing, time.Hour))
		b.answered(time.Hour)
	}
	runs = append(runs, failRun(&b, healthUnreachable, time.Hour))
	b.answered(time.Hour)
	runs = append(runs, failRun(&b, healthFailing, 2*time.Hour))
	if want := []int{5, 20, 80, 320, 320, 5, 5}; !slices.Equal(runs, want) {
		t.Errorf("it opened after %v failures, want %v", runs, want)
	}
}

func TestProbesBackOffAndAMissedOneIsMadeUp(t *testing.T) {
	var b breaker
	now := time.Hour
	failRun(&b, healthUnreachable, now)
	next := func() time.Duration {
		_, inTurn := b.nextDraws(true)
		return inTurn - now
	}
	for i, want := range []float64{1, 2, 4, 8, 16, 30, 30} {
		if b.missed(now + probeAgainAfter); next() != probeAgainAfter {
			t.Errorf("a missed probe is made up after %v", next())
		}
		if b.missed(0); next().Seconds() != want {
			t.Errorf("probe %d goes after %v", i+1, next())
		}
		now += next()
		if again, _ := b.takeTurn(now); again != (i < sameProbes) {
			t.Errorf("probe %d repeats the last: %t", i+1, again)
		}
	}
	if b.resume(now) || next() != 0 {
		t.Errorf("after a resume the next goes in %v", next())
	}
}

func TestRefusalsAreTakenBackOnceAllAreRefused(t *testing.T) {
	var b breaker
	for n := 1; n <= doubtAfter; n++ {
		now := time.Hour
		if n == 1 {
			now -= 2 * recent
		}
		a := &attempt{verdict: verdict{health: healthRefusing}}
		a.before.ID = id(n)
		opened := b.learnFailure(a, time.Time{}, noon, now)
		deaths, last := b.wrongDeaths(now), n == doubtAfter
		if opened != last || a.verdict.retriable != last || (len(deaths) > 0) != last || last && len(deaths) != 3 {
			t.Errorf("refusal %d: opened %t, retriable %t, taken back %v", n, opened, a.verdict.retriable, deaths)
		}
	}
}

func TestPoisonSaysNothingOfTheDestination(t *testing.T) {
	var b breaker
	for n := range 2 * doubtAfter {
		a := &attempt{verdict: verdict{health: healthFailing, retriable: true}}
		a.before.ID, a.before.Budget = id(n), event.Budget{Delay: time.Second, Since: noon}
		b.learnFailure(a, noon.Add(time.Second), noon, time.Hour)
	}
	if len(b.run) > 0 {
		t.Errorf("the run has %d", len(b.run))
	}
}

func TestChoicesForAProbe(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	numbers := func(choices []wal.IndexEntry) (all []int) {
		for _, e := range choices {
			all = append(all, int(e.ID.Request.Seq))
		}
		return all
	}
	entries := []wal.IndexEntry{{ID: id(1)}, dueEntry(2, noon), dueEntry(3, noon)}
	entries[2].Untried = true
	for name, c := range map[string]struct {
		got  []wal.IndexEntry
		want []int
	}{
		"again":          {turnChoices(entries, id(3), true, true, random), []int{3, 2, 1}},
		"queued first":   {turnChoices(entries, id(3), false, true, random), []int{1, 2, 3}},
		"failed first":   {turnChoices(entries, id(3), false, false, random), []int{2, 3, 1}},
		"untried":        {untriedChoices(slices.Clone(entries), time.Time{}, false, random), []int{3, 1}},
		"recent untried": {untriedChoices(slices.Clone(entries), noon, false, random), []int{3}},
	} {
		if got := numbers(c.got); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
