package console

import (
	"cmp"
	"crypto/sha256"
	"slices"
	"sync"

	"github.com/valyala/fasthttp"
)

// fieldNames are the names that parameters have in a form. A browser makes each field a property of its form,
// where these would hide the DOM's own.
var fieldNames = map[string]string{"id": "item", "contains": "body_contains"}

func fieldName(parameter string) string { return cmp.Or(fieldNames[parameter], parameter) }

// nameParameters lets handlers know a field by the name that links and the API use.
func nameParameters(args *fasthttp.Args) {
	for parameter, field := range fieldNames {
		for _, value := range args.PeekMulti(field) {
			args.AddBytesV(parameter, value)
		}
	}
}

// lastForm is the latest form that a session sent, and where it led.
type lastForm struct {
	mu       sync.Mutex
	sum      [sha256.Size]byte
	location string
}

// once answers a form that comes twice in a row, as after a double click, the way it did the first time.
// The field "once" differs each time a page is shown, so a form that is meant again is not the same.
func (last *lastForm) once(v *visit, handler func(*visit) error) error {
	last.mu.Lock()
	defer last.mu.Unlock()
	sum := sha256.Sum256(slices.Concat(v.Path(), v.PostBody()))
	if sum == last.sum && last.location != "" {
		return v.redirect(last.location)
	}
	err := handler(v)
	last.sum, last.location = sum, string(v.Response.Header.Peek("Location"))
	return err
}
