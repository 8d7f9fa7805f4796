package route

import (
	"errors"
	"fmt"

	"github.com/itchyny/gojq"

	"holdfast/internal/payload"
)

// evaluation is one run of a rule on one request. Nothing can stop it, so it runs only in a jq process.
type evaluation struct {
	item
	spec  *Spec
	body  *payload.Body // nil until an expression needs it
	whole any           // the body as a value, once an expression has needed all of it
	watch *watch
}

// decide runs the filter, then order_by, then the transform. Its errors are *Error.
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
		if err != nil {
			err = &Error{x.setting, err.Error()}
		}
	}()
	// Reading a body takes time in proportion to its size, and is not the expression's doing.
	e.watch.enter(x.setting, false)
	input, err := e.input(x.reads)
	if err != nil {
		return err
	}
	e.watch.enter(x.setting, true)
	results := x.code.Run(input)
	for more := true; more && err == nil; {
		result, ok := results.Next()
		if !ok {
			break
		}
		if failure, failed := result.(error); failed {
			return explain(failure)
		}
		more, err = take(result)
	}
	return err
}

func explain(failure error) error {
	if halt, ok := errors.AsType[*gojq.HaltError](failure); ok && halt.Value() == nil {
		return nil
	}
	if raised, ok := errors.AsType[gojq.ValueError](failure); ok {
		return errors.New(raisedMessage(raised.Value()))
	}
	return errors.New(withoutValues(failure.Error()))
}
