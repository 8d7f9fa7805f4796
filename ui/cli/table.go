package cli

import (
	"strings"
	"unicode"

	"golang.org/x/text/width"
)

const (
	gutter = 2
	// narrowest is as far as a column is squeezed before one is left out.
	narrowest = 10
	// widestPadded keeps one long cell from pushing every row apart.
	widestPadded = 60
)

// table prints rows in batches, as they come. On a terminal, all but the first
// `whole` columns are cut, and then left out from the right, until a row fits.
type table struct {
	p      *printer
	titles []string
	whole  int
	widths []int // nil until the titles are printed
}

func (p *printer) table(whole int, titles ...string) *table {
	return &table{p: p, titles: titles, whole: whole}
}

func (t *table) print(rows [][]string) {
	if len(rows) == 0 {
		return
	}
	first := t.widths == nil
	if first {
		t.widths, rows = make([]int, len(t.titles)), append([][]string{t.titles}, rows...)
	}
	for _, row := range rows {
		for i := range row {
			if row[i] = safe(row[i]); row[i] == "" {
				row[i] = "-"
			}
			if i < len(t.widths) {
				t.widths[i] = max(t.widths[i], min(cells(row[i]), max(widestPadded, t.p.columns)))
			}
		}
	}
	if t.p.terminal() {
		t.fit(first)
	}
	var out strings.Builder
	for _, row := range rows {
		for i, room := range t.widths {
			text := row[i]
			if t.p.terminal() {
				text = cut(text, room)
			}
			out.WriteString(text)
			if i < len(t.widths)-1 {
				out.WriteString(strings.Repeat(" ", max(room-cells(text), 0)+gutter))
			}
		}
		out.WriteByte('\n')
	}
	t.p.write(out.String())
}

func (t *table) fit(mayDrop bool) {
	need := func(most int) int {
		total := gutter * (len(t.widths) - 1)
		for i, w := range t.widths {
			if i >= t.whole {
				w = min(w, most)
			}
			total += w
		}
		return total
	}
	for mayDrop && len(t.widths) > t.whole && need(narrowest) > t.p.columns {
		t.widths = t.widths[:len(t.widths)-1]
	}
	most := t.p.columns
	for most > 1 && need(most) > t.p.columns {
		most--
	}
	for i := t.whole; i < len(t.widths); i++ {
		t.widths[i] = min(t.widths[i], most)
	}
}

// cells is the room that text takes on a terminal.
func cells(text string) (n int) {
	for _, r := range text {
		n += runeCells(r)
	}
	return n
}

func runeCells(r rune) int {
	if r <= unicode.MaxASCII {
		return 1
	}
	if unicode.In(r, unicode.Mn, unicode.Me, unicode.Cf) {
		return 0
	}
	if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
		return 2
	}
	return 1
}

func cut(text string, room int) string {
	if cells(text) <= room {
		return text
	}
	for i, r := range text {
		if room -= runeCells(r); room < 1 {
			return text[:i] + "…"
		}
	}
	return text
}
