package payload

import (
	"strings"

	"github.com/tidwall/gjson"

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
		if textContains(f.Value, wanted) || strings.Contains(f.Name+"="+f.Value, wanted) ||
			strings.Contains(f.Filename, wanted) {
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
	mayHide := strings.Contains(text, `\u`) || strings.Contains(text, `\`) && strings.ContainsAny(wanted, shortEscaped)
	return mayHide && strings.Contains(withoutEscapes(text), wanted)
}

// shortEscaped are the characters that JSON can escape in two bytes.
const shortEscaped = "\"\\/\b\f\n\r\t"

// withoutEscapes undoes JSON's escapes in each quoted string of text, which need not be valid JSON.
func withoutEscapes(text string) string {
	var plain strings.Builder
	plain.Grow(len(text))
	for i := strings.IndexByte(text, '"'); i >= 0; i = strings.IndexByte(text, '"') {
		quoted := gjson.Parse(text[i:])
		plain.WriteString(text[:i+1])
		plain.WriteString(quoted.Str)
		plain.WriteByte('"')
		text = text[i+len(quoted.Raw):]
	}
	plain.WriteString(text)
	return plain.String()
}
