package route

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"holdfast/internal/testkit/await"
	"holdfast/internal/testkit/leaktest"
)

func TestMain(m *testing.M) { leaktest.Main(m) }

const forever = `0 | until(false; .)`

func TestOneLongStepIsStopped(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	const limit = 500 * time.Millisecond
	var numbers strings.Builder
	for i := range 30_000 {
		fmt.Fprint(&numbers, i, ",")
	}
	for filter, body := range map[string]string{
		`.body.amount > 100`:          `{"amount":` + strings.Repeat("7", 3_000_000) + `}`,
		`.body | gsub("a"; "b")`:      `"` + strings.Repeat("aé"+strings.Repeat(" ", 12), 31_000) + `"`,
		`.body - (.body | map(-1-.))`: `[` + numbers.String() + `0]`,
	} {
		rule := mustCompile(t, Spec{Filter: filter, Timeout: limit})
		got, err := processes.run(t.Context(), rule.newJob([]Input{request(body)}), false)
		if errors.Is(err, errTooLarge) && raceDetector() { // whose own memory counts, and stops the run first
			continue
		}
		if over := got.Overrun; err != nil || over == nil || over.Spent > 2*limit {
			t.Errorf("%s gives %+v, %v", filter, over, err)
		}
	}
}

func TestWallTimeStopsARunButIsNoVerdict(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	rule := mustCompile(t, Spec{Filter: forever, Timeout: time.Hour})
	j := rule.newJob([]Input{request("")})
	if j.WallTime <= time.Hour || j.WallTime >= 2*time.Hour {
		t.Errorf("a run may last %v", j.WallTime)
	}
	j.WallTime = 50 * time.Millisecond // as if it got next to no processor
	if got, err := processes.run(t.Context(), j, false); err != nil || got.Overrun == nil || got.Overrun.Limit != ofWallTime {
		t.Errorf("got %+v, %v", got, err)
	}

	// However little of its limit each run allows, the innocent finish and runaways die.
	starved := func(spec Spec) reply {
		j := mustCompile(t, spec).newJob([]Input{request("")})
		j.WallTime = 10 * time.Millisecond
		got, err := runAlone(t.Context(), j)
		if err != nil {
			t.Fatal(err)
		}
		return got
	}
	if got := starved(Spec{Filter: `last(range(1000000))`, Timeout: time.Hour}); len(got.Outcomes) != 1 || got.Outcomes[0] != (Outcome{}) {
		t.Errorf("the innocent one gives %+v", got)
	}
	if got := starved(Spec{Filter: forever, Timeout: 100 * time.Millisecond}); got.Overrun == nil || got.Overrun.Limit != ofProcessorTime {
		t.Errorf("the runaway gives %+v", got)
	}
}

func raceDetector() bool {
	build, _ := debug.ReadBuildInfo()
	return slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

func TestMemoryIsBounded(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	in := request(fmt.Sprintf(`{"n":100000000,"title":%q,"items":[%s0]}`, strings.Repeat("t", 1<<20), strings.Repeat("0,", 1000)))
	const over = "dead: transform: took over 128 MiB of memory"
	for transform, want := range map[string]string{
		`"9.99" * .body.n`: over,
		`.body.n as $n | [] | .[$n / 5] = 1 | repeat(.) | empty`:                         over,
		`.body.title as $t | [.body.items[] | $t] | tojson`:                              over,
		`.body.title as $t | [.body.items[] | "\($t)\(.)"]`:                              over,
		`.body.title as $t | [.body.items[] | $t + "garbage" | utf8bytelength] | length`: "sends 1001",
		`.body.title as $t | [range(50) | "\($t)\(.)"] | map(length) | length`:           "sends 50",
	} {
		spec := Spec{Filter: "true", Transform: transform, Timeout: time.Minute}
		if want != over && raceDetector() { // whose own memory would count
			spec.MaxBody = 4 * DefaultMaxBody
		}
		if got := outcome(t, mustCompile(t, spec), in); got != want {
			t.Errorf("%s gives %.100s", transform, got)
		}
	}
}

func TestAnOverrunCostsOnlyItsOwnRequest(t *testing.T) {
	rule := mustCompile(t, Spec{Timeout: 100 * time.Millisecond, Transform: `if .body == 2 then ` + forever + ` else .body end`})
	var got []string
	for inputs := []Input{request("1"), request("2"), request("3")}; len(inputs) > 0; {
		outcomes, err := rule.DecideSome(t.Context(), inputs)
		if err != nil {
			t.Fatal(err)
		}
		for _, o := range outcomes {
			if inputs = inputs[1:]; o.Failure != nil {
				got = append(got, o.Failure.Cause())
			} else {
				got = append(got, string(o.Decision.Output.Body))
			}
		}
	}
	if all := strings.Join(got, ", "); all != "1, transform failed, 3" {
		t.Error(all)
	}
}

// startEndless runs a filter n times until the test ends, which must not pass for the rule's fault.
func startEndless(t *testing.T, filter string, n int) {
	rule, ended := mustCompile(t, Spec{Filter: filter, Timeout: time.Hour}), make(chan error)
	for range n {
		go func() {
			_, err := rule.Decide(t.Context(), request(""))
			ended <- err
		}()
		t.Cleanup(func() {
			if err := <-ended; !errors.Is(err, context.Canceled) {
				t.Errorf("it ended with %v", err)
			}
		})
	}
}

// runForever returns once n processes are busy.
func runForever(t *testing.T, n int) {
	startEndless(t, forever, n)
	await.Until(t, "the processes", func() bool { return len(processes.all) >= n })
}

func TestSlowExpressionsHoldUpNoOther(t *testing.T) {
	runForever(t, quickProcesses+1)
	if got := outcome(t, mustCompile(t, Spec{Transform: `.body | length`}), request(`"`+strings.Repeat("a", 1<<20)+`"`)); got != "sends 1048576" {
		t.Error(got)
	}
}
