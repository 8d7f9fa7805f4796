package config

import (
	"bytes"
	"errors"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// document is a TOML file's values, and the line of each key.
type document struct {
	values map[string]any
	lines  *lineTree
}

// decodeText honours and drops a byte order mark.
func decodeText(saved []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), saved)
	return text, err
}

func parseDocument(saved []byte) (document, *Problem) {
	text, err := decodeText(saved)
	if err != nil {
		return document{}, &Problem{Message: err.Error()}
	}
	// TOML keeps a CR inside a multi-line string, where it would change a
	// signed template or a response with the editor that saved the file.
	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	values := map[string]any{}
	if err := toml.Unmarshal(text, &values); err != nil {
		return document{}, syntaxProblem(text, err)
	}
	return document{values, findLines(text)}, nil
}

// syntaxProblem words a parse error without quoting the line, which may hold a secret.
func syntaxProblem(text []byte, err error) *Problem {
	message := strings.TrimPrefix(err.Error(), "toml: ")
	for _, quote := range []string{" but got U+", ": U+", " U+", ": strconv."} {
		message, _, _ = strings.Cut(message, quote)
	}
	problem := &Problem{Message: "not valid TOML: " + printable(message)}
	if decodeErr, ok := errors.AsType[*toml.DecodeError](err); ok {
		var column int
		problem.Line, column = decodeErr.Position()
		line := strings.Split(string(text), "\n")[problem.Line-1]
		if cause := likelyCause(line, min(column-1, len(line)), message); cause != "" {
			problem.Message = "not valid TOML: " + cause
		}
	}
	return problem
}

// likelyCause recognises the usual slips on a line that parsed only up to the byte at stop.
func likelyCause(line string, stop int, message string) string {
	misquoted := quotingCause(line[:stop], line[stop:])
	nearBoolean := misspelledBoolean(line, stop)
	line = strings.Trim(line, " \t")
	key, value, assigns := strings.Cut(line, "=")
	value = strings.TrimSpace(value)
	switch {
	case strings.Contains(message, "already"):
		return ""
	case !utf8.ValidString(line) || strings.ContainsAny(line, "\x00\r"):
		return "save the file as UTF-8 text, with LF or CRLF line ends"
	case misquoted != "":
		return misquoted
	case strings.ContainsAny(line, curlyQuotes):
		return `curly quotes must be straight ones (" or ')`
	case strings.ContainsAny(line, "\u00a0\u200b\u202f\ufeff"):
		return "the line holds a no-break or invisible space, as text copied from a web page can; retype it"
	case strings.HasPrefix(line, ";") || strings.HasPrefix(line, "//"):
		return "comments start with #"
	case strings.HasPrefix(line, "```"):
		return "remove this line, which is a Markdown fence"
	case strings.Contains(message, "escape"):
		return "a backslash in double quotes starts an escape; use single quotes, which keep it"
	case strings.Contains(key, ": ") && !strings.ContainsAny(key, `"'`):
		return "write a setting as key = value"
	case nearBoolean:
		return "write true or false, in lower case; any other word needs quotes"
	case assigns && value != "" && !strings.ContainsAny(value[:1], `"'[{#`):
		return `the value needs quotes, as in key = "value"; only numbers, true and false go without`
	}
	return ""
}

// misspelledBoolean reports whether the value at stop is another language's true or false.
func misspelledBoolean(line string, stop int) bool {
	value := line[strings.LastIndexByte(line[:stop], '=')+1:]
	word := regexp.MustCompile(`^\s*((?i)true|false|yes|no|on|off)\s*(?:$|[#,}])`).FindStringSubmatch(value)
	return word != nil && word[1] != "true" && word[1] != "false"
}

// printable keeps text from the file, when a library repeats it, from controlling a terminal.
func printable(s string) string {
	return strings.Map(func(c rune) rune {
		if c < ' ' || (c >= 0x7f && c <= 0x9f) {
			return ' '
		}
		return c
	}, s)
}

// lineTree mirrors a document's tables, with the line on which each key first appears.
type lineTree struct {
	line int
	keys map[string]*lineTree
}

func (t *lineTree) child(key string) *lineTree {
	if t == nil {
		return nil
	}
	return t.keys[key]
}

// findLines takes valid TOML.
func findLines(text []byte) *lineTree {
	line, counted := 1, uint32(0)
	var add func(*lineTree, *unstable.Node) *lineTree
	add = func(tree *lineTree, node *unstable.Node) *lineTree {
		for parts := node.Key(); parts.Next(); {
			part := parts.Node()
			line += bytes.Count(text[counted:part.Raw.Offset], []byte("\n"))
			counted = part.Raw.Offset
			key := string(part.Data)
			if tree.keys[key] == nil {
				tree.keys[key] = &lineTree{line, map[string]*lineTree{}}
			}
			tree = tree.keys[key]
		}
		if node.Kind == unstable.KeyValue && node.Value().Kind == unstable.InlineTable {
			for entries := node.Value().Children(); entries.Next(); {
				add(tree, entries.Node())
			}
		}
		return tree
	}

	root := &lineTree{keys: map[string]*lineTree{}}
	table := root
	var parser unstable.Parser
	for parser.Reset(text); parser.NextExpression(); {
		if node := parser.Expression(); node.Kind == unstable.KeyValue {
			add(table, node)
		} else {
			table = add(root, node)
		}
	}
	return root
}
