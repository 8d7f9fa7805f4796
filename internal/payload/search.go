package payload

import (
	"strings"

	"holdfast/internal/webhook"
)

// Contains reports whether r's body holds wanted in any form that a view shows or jq sees:
// in its text, in a form's decoded fields, or behind JSON's escapes. It also returns the text's size.
func Contains(r *webhook.Request, wanted string) (found bool, size int) {
	d, err := decode(r, Limit)
	if found = textContains(d.text, wanted); found || err != nil || !d.isForm() {
		return found, len(d.text)
	}
	fields, _ := d.fields(Limit) // a broken form has only its text
	for _, f := range fields {
		if textContains(f.Value, wanted) || strings.Contains(f.Name+"="+f.Value, wanted) || strings.Contains(f.Filename, wanted) {
			return true, len(d.text)
		}
	}
	return false, len(d.text)
}

func textContains(text, wanted string) bool {
	if strings.Contains(text, wanted) {
		return true
	}
	// The console puts a space after each key.
	if compact := strings.ReplaceAll(wanted, `": `, `":`); compact != wanted && textContains(text, compact) {
		return true
	}
	return mayHide(text, wanted) && strings.Contains(unescape(text), wanted)
}

// mayHide reports whether one of JSON's escapes in text stands for a character of wanted.
// Few do, which spares most bodies a copy.
func mayHide(text, wanted string) bool {
	if !strings.ContainsAny(wanted, shortEscaped) && !strings.Contains(text, `\u`) {
		return false
	}
	for {
		_, char, rest, found := cutEscape(text)
		if !found || strings.ContainsRune(wanted, char) {
			return found
		}
		text = rest
	}
}
