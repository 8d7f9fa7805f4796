package route

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/itchyny/gojq"
)

// describeSyntax words a parse error. It quotes no word, number or string, which may be a secret.
func describeSyntax(setting, text string, err error) string {
	syntax, ok := errors.AsType[*gojq.ParseError](err)
	if !ok {
		return err.Error()
	}
	what := err.Error()
	isText := func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }
	if strings.Contains(what, "token") && strings.ContainsFunc(syntax.Token, isText) {
		what = "unexpected text"
	}
	before := text[:min(max(syntax.Offset-len(syntax.Token), 0), len(text))]
	where := fmt.Sprint("character ", utf8.RuneCountInString(before[strings.LastIndex(before, "\n")+1:])+1)
	if strings.Contains(strings.TrimSpace(text), "\n") {
		where = fmt.Sprintf("line %d, %s", strings.Count(before, "\n")+1, where)
	}
	message := what + " at " + where + " of the jq expression"
	if cause := likelyCause(text, syntax.Token); cause != "" {
		message += "; " + cause + ", as in " + Example(setting)
	}
	return message
}

// likelyCause recognises the usual slips with quotes. The token is where parsing stopped.
func likelyCause(text, token string) string {
	switch {
	case token == "'" || token == "`":
		return "jq strings take double quotes, and the whole expression single ones"
	case token == `\` && strings.Contains(text, `\"`):
		return "inside single quotes, a double quote needs no backslash"
	case strings.ContainsAny(token, "\u00a0\u200b\u202f\ufeff") && utf8.RuneCountInString(token) == 1:
		return "that is a no-break or invisible space; retype it as a plain one"
	case strings.ContainsAny(token, "‘’") || strings.ContainsAny(text, "“”„"):
		return "curly quotes do not start or end a jq string; retype them as straight double quotes"
	case token == "" && !strings.ContainsAny(text, "\"\n"):
		// In ".a == "#b"", TOML takes the rest for a comment.
		return "if a double quote cut the expression short, put it in single quotes"
	}
	return ""
}

// Example returns a well-quoted line of configuration for a jq setting, and "" for any other.
func Example(setting string) string {
	switch setting {
	case "filter":
		return `filter = '.body.action == "opened"'`
	case "transform":
		return `transform = '{text: "Hello \(.body.name)"}'`
	case "order_by":
		return `order_by = '.headers["x-account"]'`
	}
	return ""
}
