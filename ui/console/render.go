package console

import (
	"context"
	"crypto/sha256"
	"embed"
	"fmt"
	"html/template"
	"mime"
	"path"

	"github.com/valyala/fasthttp"

	"holdfast/internal/api"
	"holdfast/ui/ops"
)

//go:embed templates assets
var files embed.FS

// frame is what the layout shows around a page.
type frame struct {
	Title   string
	Section string // of the navigation
	Live    bool   // the script keeps it fresh
	Status  api.Status

	Here, CSRF, Flash string
}

type page[T any] struct {
	frame
	Data T
}

// button is a form that posts nothing but the session's token.
type button struct {
	Label, Icon, Action string
	CSRF, Back          string
}

// Button returns a button that comes back to this page.
func (f frame) Button(label, icon, action string) button {
	return button{label, icon, action, f.CSRF, f.Here}
}

func (c *Console) parseTemplates() *template.Template {
	assets := map[string]string{}
	entries, _ := files.ReadDir("assets") // embedded, so it is there
	for _, entry := range entries {
		content, _ := files.ReadFile("assets/" + entry.Name())
		assets[entry.Name()] = fmt.Sprintf("/assets/%s?v=%.6x", entry.Name(), sha256.Sum256(content))
	}
	return template.Must(template.New("").Funcs(c.formats()).Funcs(template.FuncMap{
		"asset": func(name string) string { return assets[name] },
	}).ParseFS(files, "templates/*.html"))
}

func serveAsset(v *visit) error {
	content, err := files.ReadFile("assets/" + v.subject)
	if err != nil {
		return api.Errorf(api.CodeNotFound, "the console has no such file")
	}
	v.SetContentType(map[string]string{
		".css": "text/css; charset=utf-8", ".js": "text/javascript; charset=utf-8", ".svg": "image/svg+xml",
	}[path.Ext(v.subject)])
	v.Response.Header.Set("Cache-Control", "max-age=31536000, immutable") // its URL holds its checksum
	v.Response.SetBodyRaw(content)
	return nil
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
	f.Here = string(v.RequestURI())
	if v.session != nil {
		f.CSRF = v.session.csrf
		if !v.isPoll() {
			if flash := v.session.flash.Swap(nil); flash != nil {
				f.Flash = *flash
			}
		}
	}
	v.SetContentType("text/html; charset=utf-8")
	return c.templates().ExecuteTemplate(v, name, page[T]{f, data})
}

func (c *Console) problem(v *visit, status int, title, text string) error {
	v.ResetBody()
	v.SetStatusCode(status)
	f := frame{Title: title}
	if v.session != nil {
		f.Status, _ = c.Ops.Status(v) // its failure may be the very problem
	}
	return render(c, v, "problem", f, text)
}

func (c *Console) refuse(v *visit, err error) {
	refusal, title := ops.Explain(err), "That did not work"
	switch refusal.Code {
	case api.CodeNotFound:
		title = "Not found"
	case api.CodeInternal:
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
	if refusal.Code == api.CodeInternal || refusal.Code == api.CodeUnavailable {
		return "", err
	}
	if refusal.Code != api.CodeNothingToDo {
		v.SetStatusCode(refusal.Code.HTTPStatus())
	}
	return sentence(refusal.Message), nil
}

// act runs an operation on the path's subject, and goes back to where its button was.
func act[T any](operation func(context.Context, string) (T, error), done string) func(*visit) error {
	return func(v *visit) error {
		if _, err := operation(v, v.subject); err != nil {
			return err
		}
		v.session.flash.Store(&done)
		return v.redirect(localPath(v.arg("back")))
	}
}

// download never lets a browser show a body, whatever type its sender claimed.
func download(read func(context.Context, string) ([]byte, error)) func(*visit) error {
	return func(v *visit) error {
		body, err := read(v, v.subject)
		if err != nil {
			return err
		}
		v.SetContentType("application/octet-stream")
		v.Response.Header.Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": bodyFile(v.subject)}))
		v.Response.Header.Set("Content-Security-Policy", policy+"; sandbox")
		v.Response.SetBodyRaw(body)
		return nil
	}
}

func bodyFile(id string) string { return id + ".body" }
