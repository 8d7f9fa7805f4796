package console

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"html/template"
	"mime"
	"sync"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/valyala/fasthttp"

	"holdfast/internal/wire"
	"holdfast/ui/ops"
)

// frame is what the layout shows around a page.
type frame struct {
	Title   string
	Section string // of the navigation
	Live    bool   // the script keeps it fresh
	Status  wire.Status

	Here string // the address that shows this page again, if it is not the one asked for
	Find string // in the search box

	Moved          bool // Here is not how the browser came by this page
	Zones          zones
	CSRF, Once     string
	Flash, Refusal string
}

type page[T any] struct {
	frame
	Data T
}

// button is a form that posts nothing but the session's token.
type button struct {
	Label, Icon, Action string
	CSRF, Once, Back    string
}

// Button returns a button that comes back to this page.
func (f frame) Button(label, icon, action string) button {
	return button{label, icon, action, f.CSRF, f.Once, f.Here}
}

// templates are parsed for each zone that they are read in, of which only a few are kept.
type templates struct {
	mu     sync.Mutex
	byZone map[string]*template.Template
}

func (c *Console) templatesIn(zone *time.Location) *template.Template {
	const kept = 4
	t := &c.templates
	t.mu.Lock()
	defer t.mu.Unlock()
	if parsed := t.byZone[zone.String()]; parsed != nil {
		return parsed
	}
	if t.byZone == nil || len(t.byZone) == kept {
		t.byZone = map[string]*template.Template{}
	}
	assets := assetURLs()
	parsed := template.Must(template.New("").Funcs(c.formats()).Funcs(c.timeFormats(zone)).Funcs(template.FuncMap{
		"asset": func(name string) string { return assets[name] }, "fieldName": fieldName,
	}).ParseFS(files, "templates/*.html"))
	t.byZone[zone.String()] = parsed
	return parsed
}

// show renders a page inside the layout.
func show[T any](c *Console, v *visit, name string, f frame, data T) (err error) {
	if f.Status.Time.IsZero() {
		if f.Status, err = c.Ops.Status(v); err != nil {
			return err
		}
	}
	return render(c, v, name, f, data)
}

func render[T any](c *Console, v *visit, name string, f frame, data T) error {
	if v.IsPost() {
		f.Here = cmp.Or(f.Here, v.cameFrom())
	}
	f.Here, f.Zones = localPath(cmp.Or(f.Here, string(v.RequestURI()))), v.zones()
	f.Moved = v.IsPost() || f.Here != string(v.RequestURI())
	if v.session != nil {
		f.CSRF, f.Once = v.session.csrf, rand.Text()
		if !v.isPoll() {
			f.Flash, f.Refusal = take(&v.session.flash), take(&v.session.refusal)
		}
	}
	v.SetContentType("text/html; charset=utf-8")
	err := c.templatesIn(f.Zones.Shown).ExecuteTemplate(v, name, page[T]{f, data})
	if body := v.Response.Body(); !utf8.Valid(body) { // a header or a path may hold any bytes
		v.Response.SetBodyRaw(bytes.ToValidUTF8(body, []byte("\uFFFD")))
	}
	return err
}

func take(message *atomic.Pointer[string]) string {
	if text := message.Swap(nil); text != nil {
		return *text
	}
	return ""
}

type problem struct{ Text, Back string }

func (c *Console) problem(v *visit, status int, title, text string) error {
	v.ResetBody()
	v.SetStatusCode(status)
	f := frame{Title: title}
	if v.session != nil {
		f.Status, _ = c.Ops.Status(v) // its failure may be the very problem
	}
	return render(c, v, "problem", f, problem{text, v.cameFrom()})
}

func (c *Console) refuse(v *visit, err error) {
	refusal, title := ops.Explain(err), "That did not work"
	switch refusal.Code {
	case wire.CodeNotFound:
		title = "Not found"
	case wire.CodeInternal:
		c.Log.Error("a console page failed", "error", err)
	}
	if err := c.problem(v, refusal.Code.HTTPStatus(), title, sentence(refusal.Message)); err != nil {
		v.Error(err.Error(), fasthttp.StatusInternalServerError)
	}
}

// correctable returns the words of a refusal that belongs beside the form that caused it, and any other error as it is.
func correctable(v *visit, err error) (string, error) {
	if err == nil {
		return "", nil
	}
	refusal := ops.Explain(err)
	if refusal.Code == wire.CodeInternal || refusal.Code == wire.CodeUnavailable {
		return "", err
	}
	if refusal.Code != wire.CodeNothingToDo {
		v.SetStatusCode(refusal.Code.HTTPStatus())
	}
	return sentence(refusal.Message), nil
}

// act runs an operation on the path's subject, and goes back to where its button was, also with a refusal.
func act[T any](operation func(context.Context, string) (T, error), done string) func(*visit) error {
	return func(v *visit) error {
		_, err := operation(v, v.subject)
		if err != nil && v.arg("back") == "" {
			return err
		}
		switch refusal, err := correctable(v, err); {
		case err != nil:
			return err
		case refusal != "":
			v.session.refusal.Store(&refusal)
		default:
			v.session.flash.Store(&done)
		}
		return v.redirect(localPath(v.arg("back")))
	}
}

// download never lets a browser show a body, whatever type its sender claimed.
func download(read func(context.Context, string) (ops.Download, error)) func(*visit) error {
	return func(v *visit) error {
		body, err := read(v, v.subject)
		if err != nil {
			return err
		}
		v.SetContentType("application/octet-stream")
		v.Response.Header.Set("Content-Disposition",
			mime.FormatMediaType("attachment", map[string]string{"filename": bodyFile(v.subject)}))
		v.Response.Header.Set("Content-Security-Policy", policy+"; sandbox")
		v.SetBodyStream(body, body.Size)
		return nil
	}
}

func bodyFile(id string) string { return id + ".body" }
