package provider

import (
	"io"
	"regexp"
	"slices"
	"strings"
)

// template lists the parts of the string that a scheme signs.
type template []part

type part struct {
	kind partKind
	text string // of a literal
}

type partKind uint8

const (
	partLiteral partKind = iota
	partBody
	partTimestamp
	partID
	partMethod
	partURL
)

func parseTemplate(text string) template {
	placeholders := [...]string{
		partBody: "{body}", partTimestamp: "{timestamp}", partID: "{id}", partMethod: "{method}", partURL: "{url}",
	}
	var t template
	for text != "" {
		next, at := partLiteral, len(text)
		for kind := partBody; kind <= partURL; kind++ {
			if i := strings.Index(text, placeholders[kind]); i >= 0 && i < at {
				next, at = kind, i
			}
		}
		if at > 0 {
			t = append(t, part{text: text[:at]})
		}
		if next != partLiteral {
			t = append(t, part{kind: next})
		}
		text = text[at+len(placeholders[next]):]
	}
	return t
}

func (t template) has(kind partKind) bool {
	return slices.ContainsFunc(t, func(p part) bool { return p.kind == kind })
}

// unknownPlaceholder returns the first literal text that was probably meant as a placeholder.
func (t template) unknownPlaceholder() string {
	placeholder := regexp.MustCompile(`\{ *[\w:.-]+ *\}`)
	for _, p := range t {
		if found := placeholder.FindString(p.text); found != "" {
			return found
		}
	}
	return ""
}

// write sends the signed string to w, a hash or a buffer, which cannot fail.
func (t template) write(w io.Writer, m *message) {
	for _, p := range t {
		text := p.text
		switch p.kind {
		case partLiteral:
		case partBody:
			text = m.body
			for _, f := range m.fields {
				_, _ = w.Write(asBytes(f.Name))
				_, _ = w.Write(asBytes(f.Value))
			}
		case partTimestamp:
			text = m.timestamp
		case partID:
			text = m.id
		case partMethod:
			text = m.method
		case partURL:
			text = m.url
		}
		_, _ = w.Write(asBytes(text))
	}
}
