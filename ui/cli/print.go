package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"
)

// printer writes to one stream. Its methods take all text but their formats to be hostile.
type printer struct {
	w       io.Writer
	columns int   // of the terminal; 0 when the stream is not one
	live    bool  // the cursor is on a line that transient wrote
	failure error // of the first write that failed
}

func newPrinter(w io.Writer) *printer {
	p := &printer{w: w}
	if file, ok := w.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		if p.columns, _, _ = term.GetSize(int(file.Fd())); p.columns <= 0 {
			p.columns = 80
		}
	}
	return p
}

func (p *printer) terminal() bool { return p.columns > 0 }

func (p *printer) write(text string) {
	if p.live {
		text, p.live = "\r\x1b[K"+text, false
	}
	if p.failure == nil && text != "" {
		_, p.failure = io.WriteString(p.w, text)
	}
}

// linef prints a line. No argument can start another.
func (p *printer) linef(format string, args ...any) {
	rest := strings.TrimLeft(format, "\n")
	p.write(format[:len(format)-len(rest)] + safe(fmt.Sprintf(rest, args...)) + "\n")
}

// block prints text of many lines, each behind the margin.
func (p *printer) block(margin, text string) {
	var out strings.Builder
	for line := range strings.Lines(safeBlock(text)) {
		out.WriteString(margin + strings.TrimSuffix(line, "\n") + "\n")
	}
	p.write(out.String())
}

// transient shows a line on a terminal until the next write.
func (p *printer) transient(text string) {
	if p.terminal() {
		p.write(cut(safe(text), p.columns-1))
		p.live = true
	}
}

// clear takes the transient line away.
func (p *printer) clear() { p.write("") }

func (p *printer) json(value any) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		p.failure = err
	}
	p.write(safeJSON(text.String()))
}

// harmful runes can move a terminal's cursor, change its state or reorder what it shows.
func harmful(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// safe spells out harmful runes, and bytes that are not UTF-8, as Go does.
func safe(text string) string { return escape(text, "") }

// safeBlock is safe for text that keeps its lines and tabs.
func safeBlock(text string) string { return escape(strings.ReplaceAll(text, "\r\n", "\n"), "\n\t") }

func escape(text, keep string) string {
	var out strings.Builder
	for text != "" {
		r, n := utf8.DecodeRuneInString(text)
		piece := text[:n]
		if r == utf8.RuneError && n == 1 || harmful(r) && !strings.ContainsRune(keep, r) {
			piece = strings.Trim(strconv.QuoteToASCII(piece), `"`)
		}
		out.WriteString(piece)
		text = text[n:]
	}
	return out.String()
}

// safeJSON escapes the harmful runes that JSON allows in a string. The values stay the same.
func safeJSON(text string) string {
	var out strings.Builder
	for _, r := range text {
		if r > '~' && harmful(r) {
			fmt.Fprintf(&out, `\u%04x`, r)
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}
