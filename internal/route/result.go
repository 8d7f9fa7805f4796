package route

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"math/big"
	"regexp"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/itchyny/gojq"

	"holdfast/internal/payload"
	"holdfast/internal/phrase"
)

const (
	maxOrderKey = 128
	maxMessage  = 512
	// maxDepth bounds the values that jq makes, and leaves room to wrap the deepest body.
	maxDepth = 2 * payload.MaxDepth
)

func output(result any, limit int64) (*Output, error) {
	if text, ok := result.(string); ok && int64(len(text)) <= limit {
		return &Output{"text/plain; charset=utf-8", []byte(text)}, nil
	}
	data, err := marshal(result, limit)
	if err != nil {
		return nil, err
	}
	return &Output{"application/json", data}, nil
}

// orderKey gives printable text of bounded length, or "" for null.
func orderKey(result any, limit int64) (string, error) {
	if result == nil {
		return "", nil
	}
	key, _ := result.(string)
	if key == "" || !utf8.ValidString(key) || strings.ContainsFunc(key, unicode.IsControl) {
		data, err := marshal(result, limit)
		if err != nil {
			return "", err
		}
		key = string(data)
	}
	if len(key) > maxOrderKey {
		return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(key))), nil
	}
	return strings.Clone(key), nil
}

func marshal(v any, limit int64) ([]byte, error) {
	// Values share memory, so a small one can stand for an enormous text: weigh it first.
	if roomAfter(v, limit, 0) >= 0 {
		data, err := gojq.Marshal(v)
		if err != nil || int64(len(data)) <= limit {
			return data, err
		}
	}
	return nil, fmt.Errorf("the result is over %s, or over %d levels deep", phrase.Size(limit), maxDepth)
}

// roomAfter takes a lower bound of v's size as JSON from room, and stops once that is negative.
func roomAfter(v any, room int64, depth int) int64 {
	if depth > maxDepth {
		return -1
	}
	switch v := v.(type) {
	case string:
		room -= int64(len(v))
	case json.Number:
		room -= int64(len(v) - 1)
	case *big.Int:
		room -= int64(v.BitLen() / 4)
	case []any:
		for _, element := range v {
			if room = roomAfter(element, room, depth+1); room < 0 {
				break
			}
		}
	case map[string]any:
		for name, member := range v {
			if room = roomAfter(member, room-int64(len(name)), depth+1); room < 0 {
				break
			}
		}
	}
	return room - 1
}

// raisedMessage makes one short printable line of what error(…) was given.
func raisedMessage(v any) string {
	message, ok := v.(string)
	if !ok {
		data, err := marshal(v, DefaultMaxBody)
		if err != nil {
			return "error raised with a value too large to show"
		}
		message = string(data)
	}
	if message == "" {
		return "error raised without a message"
	}
	if len(message) > maxMessage {
		message = strings.ToValidUTF8(message[:maxMessage], "") + "…"
	}
	return strings.Clone(strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, message))
}

var laterOperand = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\)( (?:and|by:|cannot be applied to:) (?:null|boolean|number|string|array|object))`)
})

// withoutValues keeps the words of one of gojq's errors and drops the values it
// quotes: they are payload or credentials, and would make every cause a different one.
func withoutValues(message string) string {
	cut := strings.IndexAny(message, `("[{`)
	if cut < 0 {
		// Only a number can stand without brackets or quotes.
		cut = strings.IndexAny(message, "0123456789")
	}
	if cut < 0 {
		return message
	}
	words := strings.TrimRight(message[:cut], " :-")
	if operand := laterOperand().FindStringSubmatch(message[cut:]); operand != nil {
		return words + operand[1]
	}
	switch {
	case strings.HasSuffix(words, " applied to"):
		return words + " its input"
	case !strings.Contains(words, " "):
		return words + " cannot be applied to its input"
	}
	return words
}
