package route

import (
	"context"
	"errors"
	"fmt"

	"holdfast/internal/phrase"
	"holdfast/internal/webhook"
)

// usualMemory is what any expression may take at once. Those that need more start again, one at a time.
const usualMemory = 48 << 20

var largeMemory = make(chan struct{}, 1)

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
	j := &job{Spec: r.spec, Tasks: make([]task, len(inputs)), Time: r.spec.Timeout, Memory: usualMemory}
	for i, in := range inputs {
		j.Tasks[i] = r.task(in)
	}
	got, err := runTwice(ctx, j)
	if over := got.Overrun; over != nil && over.Memory && len(got.Outcomes) == 0 {
		select {
		case largeMemory <- struct{}{}:
			defer func() { <-largeMemory }()
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		// Both runs together stay well within twice the limit.
		j = &job{Spec: r.spec, Tasks: j.Tasks[:1], Time: j.Time - over.Spent/2, Memory: r.maxMemory()}
		got, err = runTwice(ctx, j)
	}
	fail := func(setting, message string) ([]Outcome, error) {
		return append(got.Outcomes, Outcome{Failure: &Error{setting, message}}), nil
	}
	switch over := got.Overrun; {
	case errors.Is(err, errCrashed) && got.Setting != "":
		return fail(got.Setting, "jq crashed on this request, as it does when it asks for more memory than there is")
	case err != nil:
		return nil, err
	case over != nil && !over.Memory:
		return fail(over.Setting, fmt.Sprintf("ran for longer than the time limit of %s", r.spec.Timeout))
	case over != nil && j.Memory > usualMemory:
		return fail(over.Setting, fmt.Sprintf("took over %s of memory", phrase.Size(j.Memory)))
	}
	return got.Outcomes, nil
}

// runTwice gives a job a second chance if its process is lost, traced to tell which task is to blame, if any.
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
	case errors.Is(err, errTooLarge) && got.Setting != "":
		return reply{Overrun: &overrun{Setting: got.Setting, Memory: true}}, nil
	}
	return got, err
}

func (r *Rule) task(in Input) task {
	whole, part := in.Request, &webhook.Request{}
	in.Request = part
	t := task{Input: in}
	if r.reads.field("query") != nil {
		part.Query = whole.Query
	}
	if r.reads.field("body") != nil {
		if t.TooLarge = int64(len(whole.Body)) > r.spec.MaxBody; !t.TooLarge {
			part.Body = whole.Body
		}
	}
	if r.reads.field("headers") != nil {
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
