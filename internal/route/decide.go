package route

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"time"

	"github.com/itchyny/gojq"

	"holdfast/internal/phrase"
)

// largeBodies admits a few large bodies to jq at a time, across all rules,
// because parsed JSON takes up to thirty times the memory of its text.
var largeBodies = make(chan struct{}, 2)

const largeBody = 256 << 10

// evaluation is one run of a rule on one request.
type evaluation struct {
	spec   *Spec
	in     Input
	body   *body // nil until an expression needs it
	large  bool  // holds a place in largeBodies
	budget budget
}

// Decide runs the filter, then order_by, then the transform. The error is ctx's
// when ctx has ended, and otherwise an *Error, which makes the delivery dead.
func (r *Rule) Decide(ctx context.Context, in Input) (Decision, error) {
	if err := ctx.Err(); err != nil || !r.HasExpressions() {
		return Decision{}, err
	}
	d, overweight, err := r.evaluate(ctx, in)
	if overweight {
		// The heap is everyone's. Only growth that comes again is surely the expression's own.
		runtime.GC()
		d, _, err = r.evaluate(ctx, in)
	}
	return d, err
}

func (r *Rule) evaluate(ctx context.Context, in Input) (d Decision, overweight bool, err error) {
	e := &evaluation{spec: &r.spec, in: in, budget: budget{Context: ctx, limit: r.spec.Timeout, room: 8 * r.maxResult()}}
	defer e.release()
	d, err = e.decide(r)
	return d, errors.Is(e.budget.err, errOutOfMemory), err
}

func (e *evaluation) decide(r *Rule) (Decision, error) {
	var d Decision
	if r.filter != nil {
		d.Filtered = true
		err := e.run(r.filter, func(result any) (bool, error) {
			d.Filtered = result == nil || result == false
			return d.Filtered, nil
		})
		if err != nil {
			return Decision{}, err
		}
		if d.Filtered {
			return d, nil
		}
	}
	if r.orderBy != nil {
		err := e.runOnce(r.orderBy, func(result any) (err error) {
			d.OrderKey, err = orderKey(result, r.maxResult())
			return err
		})
		if err != nil {
			return Decision{}, err
		}
	}
	if r.transform != nil {
		err := e.runOnce(r.transform, func(result any) (err error) {
			d.Output, err = output(result, r.maxResult())
			return err
		})
		if err != nil {
			return Decision{}, err
		}
		if d.Output == nil {
			return Decision{}, &Error{r.transform.setting, "gave no result; to leave requests out, use filter"}
		}
	}
	return d, nil
}

// maxResult leaves room to wrap or quote the largest body.
func (r *Rule) maxResult() int64 { return 2 * max(r.spec.MaxBody, DefaultMaxBody) }

// runOnce runs an expression that may give one result at most.
func (e *evaluation) runOnce(x *expression, take func(result any) error) error {
	taken := false
	return e.run(x, func(result any) (bool, error) {
		if taken {
			return false, errors.New("gave several results; put the expression in [ ] to make them one array")
		}
		taken = true
		return true, take(result)
	})
}

// run hands x's results to take for as long as it asks for more.
func (e *evaluation) run(x *expression, take func(result any) (more bool, err error)) (err error) {
	defer func() {
		// The panic's value may quote the payload, so only its type is told.
		if cause := recover(); cause != nil {
			err = fmt.Errorf("jq failed on this request (panic of type %T)", cause)
		}
		if err == nil {
			return
		}
		if stopped := e.budget.Context.Err(); stopped != nil {
			err = stopped
			return
		}
		err = &Error{x.setting, err.Error()}
	}()
	input, err := e.input(x.reads)
	if err != nil {
		return err
	}
	e.budget.sliceStart, e.budget.ceiling = time.Now(), 0 // the input is not held against it
	results := x.code.RunWithContext(&e.budget, input)
	for more := true; more && err == nil; {
		result, ok := results.Next()
		if !ok {
			break
		}
		if failure, failed := result.(error); failed {
			return e.explain(failure)
		}
		more, err = take(result)
	}
	return err
}

func (e *evaluation) explain(failure error) error {
	if errors.Is(failure, errOutOfTime) {
		return fmt.Errorf("ran for longer than the time limit of %s", e.spec.Timeout)
	}
	if errors.Is(failure, errOutOfMemory) {
		return fmt.Errorf("took over %s of memory", phrase.Size(e.budget.room))
	}
	if limit, ok := errors.AsType[stepLimit](failure); ok {
		return limit
	}
	if halt, ok := errors.AsType[*gojq.HaltError](failure); ok && halt.Value() == nil {
		return nil
	}
	if raised, ok := errors.AsType[gojq.ValueError](failure); ok {
		return errors.New(raisedMessage(raised.Value()))
	}
	return errors.New(withoutValues(failure.Error()))
}

// admit waits until the body that was just read may be parsed.
func (e *evaluation) admit() error {
	if len(e.body.json) < largeBody {
		return nil
	}
	select {
	case largeBodies <- struct{}{}:
		e.large = true
		return nil
	case <-e.budget.Context.Done():
		return e.budget.Context.Err()
	}
}

func (e *evaluation) release() {
	if e.large {
		<-largeBodies
	}
}
