package mask

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"slices"
	"strings"
	"unicode"

	"holdfast/internal/config"
)

const (
	// shortestPiece is how much of a longer secret is masked by itself, as when a server abridges one.
	// Any piece this long covers one whole chunk, wherever in the secret it starts.
	shortestPiece = 2 * chunkLength
	chunkLength   = shortest
	// shortestEnd is how much of a secret is masked where an answer was cut off within it.
	shortestEnd = 3
	// maxEscapings is how many layers are looked through, such as a URL in JSON in a page.
	maxEscapings = 3
)

// Echoes masks the secrets that a destination's answers repeat, before they are stored. Views mask
// too, but the store reaches backups, and a secret that has been rotated is no longer known to views.
//
// Servers escape in too many ways to list, so it is the answer that is unescaped, and then folded.
// Base64 and hex cannot be told from other text, so it is the secret that is encoded in those.
type Echoes struct {
	own    *Secrets           // the destination's, or nil; it knows the parts of its URL too
	forms  []string           // folded
	chunks map[string][]place // each form, cut into chunks
	short  []string           // the forms that are too short for a chunk, not folded
}

// place is where a chunk lies in a form.
type place struct {
	form   string
	offset int
}

// span is the bytes of a text from start up to end.
type span struct{ start, end int }

// EchoesOf looks for a destination's secrets, and for those of a source whose
// deliveries it verifies, which an application's error page may show.
func EchoesOf(d *config.Destination, source *config.Source) *Echoes {
	e, own := &Echoes{chunks: map[string][]place{}}, &Secrets{}
	own.addDestination(d)
	for _, secret := range own.known {
		e.add(secret)
	}
	if len(own.texts)+len(own.paths)+len(own.segments)+len(own.words) > 0 {
		e.own = own.sorted()
		e.own.texts = e.own.withPaths
	}
	for _, secret := range source.Secrets {
		if len(secret) >= shortest { // it is never sent, so a shorter match would be chance
			e.add(secret)
		}
	}
	return e
}

func (e *Echoes) add(secret string) {
	forms := []string{secret, hex.EncodeToString([]byte(secret)), base64.StdEncoding.EncodeToString([]byte(secret))}
	if plain, _ := unescape(secret); plain != secret { // unescaping the answer goes too far for this one
		forms = append(forms, plain)
	}
	// In the base64 of a longer text, these are the characters that the secret alone decides.
	for before := range 3 {
		encoded := base64.RawStdEncoding.EncodeToString(append(make([]byte, before), secret...))
		if from, to := (before*8+5)/6, (before+len(secret))*8/6; to-from >= shortest {
			forms = append(forms, encoded[from:to])
		}
	}
	for _, form := range forms {
		folded := string(appendFolded(nil, form))
		if len(folded) < chunkLength {
			e.short = append(e.short, form)
			continue
		}
		e.forms = append(e.forms, folded)
		for offset := 0; offset+chunkLength <= len(folded); offset += chunkLength {
			chunk := folded[offset : offset+chunkLength]
			e.chunks[chunk] = append(e.chunks[chunk], place{folded, offset})
		}
	}
}

// Mask returns text without its secrets. cutOff says that the answer went on.
func (e *Echoes) Mask(text string, cutOff bool) string {
	if e.own != nil {
		text = e.own.Excerpt(text)
	}
	found := e.find(text, cutOff, maxEscapings)
	if found == nil {
		return text
	}
	slices.SortFunc(found, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	var masked strings.Builder
	done := 0
	for i, s := range found {
		if i == 0 || s.start > done {
			masked.WriteString(text[done:s.start] + Masked)
		}
		done = max(done, s.end)
	}
	return masked.String() + text[done:]
}

func (e *Echoes) find(text string, cutOff bool, escapings int) []span {
	found := append(e.findShort(text), e.findFolded(text, cutOff)...)
	if plain, origin := unescape(text); plain != text && escapings > 0 {
		for _, s := range e.find(plain, cutOff, escapings-1) {
			found = append(found, span{origin[s.start], origin[s.end]})
		}
	}
	return found
}

// findShort takes only whole words, since a few characters turn up within longer ones by chance.
func (e *Echoes) findShort(text string) (found []span) {
	inWord := func(i int) bool {
		return 0 <= i && i < len(text) && (unicode.IsLetter(rune(text[i])) || unicode.IsDigit(rune(text[i])))
	}
	for _, form := range e.short {
		for i := range len(text) {
			if end := i + len(form); strings.HasPrefix(text[i:], form) && !inWord(i-1) && !inWord(end) {
				found = append(found, span{i, end})
			}
		}
	}
	return found
}

func (e *Echoes) findFolded(text string, cutOff bool) (found []span) {
	var room [256]byte // so that an ordinary answer costs no allocation
	folded := appendFolded(room[:0], text)
	for i := 0; i+chunkLength <= len(folded); i++ {
		for _, at := range e.chunks[string(folded[i:i+chunkLength])] {
			start, end, shift := i, i+chunkLength, at.offset-i
			for start > 0 && start+shift > 0 && folded[start-1] == at.form[start-1+shift] {
				start--
			}
			for end < len(folded) && end+shift < len(at.form) && folded[end] == at.form[end+shift] {
				end++
			}
			endsWithin := start+shift == 0 && end == len(folded)
			if endsWithin || end-start >= min(shortestPiece, len(at.form)) {
				found = append(found, span{start, end})
			}
		}
	}
	for n := shortestEnd; cutOff && n < chunkLength; n++ {
		for _, form := range e.forms {
			if bytes.HasSuffix(folded, []byte(form[:n])) {
				found = append(found, span{len(folded) - n, len(folded)})
			}
		}
	}
	return unfold(text, found)
}
