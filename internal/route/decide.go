package route

import (
	"context"
	"errors"
	"fmt"
	"math"

	"holdfast/internal/phrase"
	"holdfast/internal/webhook"
)

// usualMemory is what an expression may take while others run beside it.
const usualMemory = 48 << 20

// aloneTurn is taken by an item that runs again, since it lacked memory or a processor among the others.
var aloneTurn = make(chan struct{}, 1)

// maxMemory includes the input, which as values takes up to thirty times its size as text.
func (r *Rule) maxMemory() int64 { return 16 * r.maxResult() }

// Outcome is a decision, or else the failure that makes the delivery dead.
type Outcome struct {
	Decision Decision
	Failure  *Error
}

// Decide runs the filter, then order_by, then the transform. An *Error makes
// the delivery dead. Any other error says nothing about the request.
func (r *Rule) Decide(ctx context.Context, in Input) (Decision, error) {
	outcomes, err := r.DecideSome(ctx, []Input{in})
	if err != nil {
		return Decision{}, err
	}
	if failure := outcomes[0].Failure; failure != nil {
		return Decision{}, failure
	}
	return outcomes[0].Decision, nil
}

// DecideSome decides the first of the inputs, and as many more as are quickly done, in order.
// It fails when ctx ends or jq cannot be run, which is the fault of none of them.
func (r *Rule) DecideSome(ctx context.Context, inputs []Input) ([]Outcome, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if !r.HasExpressions() {
		return make([]Outcome, len(inputs)), nil
	}
	j := r.newJob(inputs)
	got, err := runTwice(ctx, j)
	// An item after the first is left for the caller's next call, so that the outcomes before it need not wait.
	if over := got.Overrun; over != nil && over.Limit != ofProcessorTime && len(got.Outcomes) == 0 {
		j.Items, j.Memory = j.Items[:1], r.maxMemory()
		if over.Limit == ofMemory {
			j.ProcessorTime -= over.Spent / 2 // so both runs together stay well within twice the limit
		}
		got, err = runAlone(ctx, j)
	}
	fail := func(setting, message string) ([]Outcome, error) {
		return append(got.Outcomes, Outcome{Failure: &Error{setting, message}}), nil
	}
	switch over := got.Overrun; {
	case errors.Is(err, errCrashed) && got.Setting != "":
		return fail(got.Setting, "jq crashed on this request, as it does when it asks for more memory than there is")
	case err != nil:
		return nil, err
	case over != nil && over.Limit == ofProcessorTime:
		return fail(over.Setting, fmt.Sprintf("ran for longer than the time limit of %s", r.spec.Timeout))
	case over != nil && j.alone():
		return fail(over.Setting, fmt.Sprintf("took over %s of memory", phrase.Size(j.Memory)))
	}
	return got.Outcomes, nil
}

func (r *Rule) newJob(inputs []Input) *job {
	timeout := min(r.spec.Timeout, math.MaxInt64/2)
	// The wall time leaves a margin in which to notice it, so that the run is over within twice the limit.
	j := &job{Spec: r.spec, ProcessorTime: timeout, WallTime: 2*timeout - timeout/5, Memory: usualMemory}
	j.Items = make([]item, len(inputs))
	for i, in := range inputs {
		j.Items[i] = r.item(in)
	}
	return j
}

func (j *job) alone() bool { return j.Memory > usualMemory }

// runAlone runs j in turn with others like it, until it ends or passes a limit that is its own fault.
//
// If it lacks a processor even then, the machine is busy with something else, and may always be (as under a
// container's CPU quota). So each further run gets twice the wall time, or its connection could wait for ever.
func runAlone(ctx context.Context, j *job) (reply, error) {
	for ; ; j.WallTime *= 2 {
		select {
		case aloneTurn <- struct{}{}:
		case <-ctx.Done():
			return reply{}, ctx.Err()
		}
		got, err := runTwice(ctx, j)
		if <-aloneTurn; got.Overrun == nil || got.Overrun.Limit != ofWallTime {
			return got, err
		}
	}
}

// runTwice gives a job a second chance if its process is lost, traced to tell which item is to blame, if any.
func runTwice(ctx context.Context, j *job) (reply, error) {
	got, err := processes.run(ctx, j, false)
	if err != nil && ctx.Err() == nil {
		again := *j
		again.Traced = true
		got, err = processes.run(ctx, &again, true)
	}
	switch {
	case err == nil:
	case ctx.Err() != nil:
		return reply{}, ctx.Err()
	case len(got.Outcomes) > 0:
		return reply{Outcomes: got.Outcomes}, nil
	case errors.Is(err, errNoRoom), errors.Is(err, errTooLarge) && got.Setting != "":
		return reply{Overrun: &overrun{Setting: got.Setting, Limit: ofMemory}}, nil
	}
	return got, err
}

func (r *Rule) item(in Input) item {
	whole, part := in.Request, &webhook.Request{}
	in.Request = part
	t := item{Input: in}
	if r.reads("query") {
		part.Query = whole.Query
	}
	if r.reads("body") {
		if t.TooLarge = int64(len(whole.Body)) > r.spec.MaxBody; !t.TooLarge {
			part.Body = whole.Body
		}
	}
	if r.reads("headers") {
		part.Headers = whole.Headers
		return t
	}
	for _, h := range whole.Headers {
		if h.Is("Content-Type") || h.Is("Content-Encoding") { // a body is read by these
			part.Headers = append(part.Headers, h)
		}
	}
	return t
}
