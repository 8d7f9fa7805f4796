package config

import (
	"regexp"
	"strings"

	"holdfast/internal/route"
)

const curlyQuotes = "“”„‘’"

// quotingCause explains a value's wrong quotes, given what of its line parsed and the rest.
// It repeats nothing from the line.
func quotingCause(parsed, rest string) string {
	// The last key counts, since an inline table holds several.
	keys := regexp.MustCompile(`(?:^|[{,])\s*(?:[\w-]+\.)*([\w-]+)\s*=\s*`).FindAllStringSubmatchIndex(parsed, -1)
	if lacksComma := regexp.MustCompile(`^\s*[\w-]+\s*=\s*["']`).MatchString(rest); keys == nil || lacksComma {
		return ""
	}
	last := keys[len(keys)-1]
	example, value := route.Example(parsed[last[2]:last[3]]), strings.TrimSpace(parsed[last[1]:])
	endedEarly := func(quote string) bool {
		return len(value) > 1 && strings.HasPrefix(value, quote) && strings.HasSuffix(value, quote) &&
			strings.Contains(rest, quote) && !strings.HasPrefix(rest, "\u00a0")
	}
	switch {
	case example == "" && endedEarly(`"`):
		return `a double quote inside the value ends it early; put the value in single quotes, as in key = 'a "b" c'`
	case example == "" && endedEarly("'"):
		return `a single quote inside the value ends it early; put the value in three, as in key = '''it's'''`
	case example == "":
		return ""
	case endedEarly(`"`):
		return "a double quote inside the jq expression ends the value early; " +
			"put the expression in single quotes, as in " + example
	case endedEarly("'"):
		return "a single quote inside the jq expression ends the value early; " +
			"jq strings take double quotes, as in " + example +
			", and an expression with an apostrophe goes between ''' and '''"
	case strings.ContainsAny(parsed+rest, curlyQuotes):
		return "curly quotes must be straight ones: " +
			"single around the jq expression and double inside it, as in " + example
	case value == "" && !strings.HasPrefix(rest, "\u00a0"):
		return "a jq expression goes in single quotes, as in " + example
	}
	return ""
}
