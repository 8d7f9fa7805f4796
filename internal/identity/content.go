package identity

import (
	"cmp"
	"encoding/binary"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/cespare/xxhash/v2"
	"github.com/tidwall/gjson"

	"holdfast/internal/payload"
	"holdfast/internal/webhook"
)

// maxDepth is how deep serialisation is seen through.
// Each level reads its value again, so deeper ones count as written.
const maxDepth = 32

// Content is what a request says, however it was serialised.
type Content struct {
	json   gjson.Result
	fields []payload.Field // of a form, besides the one that holds the JSON
	text   string          // of a body that is neither
	ignore Paths
}

// Read returns r's content without the ignored fields. The query stands in for an empty body.
func Read(r *webhook.Request, ignore Paths) *Content {
	body, c := payload.Read(r, payload.Limit), &Content{ignore: ignore}
	switch {
	case len(r.Body) == 0:
		body.Fields = payload.SplitQuery(r.Query)
	case body.Err != nil:
		c.text = body.Text
		return c
	}
	c.json = gjson.Parse(body.JSON)
	for _, f := range body.Fields {
		if (body.JSON == "" || f.Value != body.JSON) && !ignore.hasField(f.Name) {
			c.fields = append(c.fields, f)
		}
	}
	return c
}

// Digest is equal for equal content, and is never 0.
func (c *Content) Digest() uint64 {
	var fields uint64
	for _, digest := range c.fieldDigests() {
		fields += digest
	}
	return Mix(Mix(digestJSON(c.json, c.ignore, 0), fields), xxhash.Sum64String(c.text))
}

// fieldDigests keeps the order among fields of one name, which are a list.
func (c *Content) fieldDigests() map[string]uint64 {
	digests := make(map[string]uint64, len(c.fields))
	for _, f := range c.fields {
		digests[f.Name] = Mix(Mix(digests[f.Name], Texts(f.Name, f.Value, f.Filename)), f.Sum)
	}
	return digests
}

// Mix joins two digests, in order, into one that is not 0.
func Mix(a, b uint64) uint64 {
	var raw [16]byte
	binary.BigEndian.PutUint64(raw[:], a)
	binary.BigEndian.PutUint64(raw[8:], b)
	return cmp.Or(xxhash.Sum64(raw[:]), 1)
}

// Texts returns a digest of a list of texts.
func Texts(texts ...string) (digest uint64) {
	for _, text := range texts {
		digest = Mix(digest, xxhash.Sum64String(text))
	}
	return digest
}

// digestJSON builds no tree: an object's digest is the sum of its members', in which their order is lost.
func digestJSON(v gjson.Result, ignore Paths, depth int) uint64 {
	switch {
	case v.Type == gjson.String && !strings.ContainsRune(v.Str, utf8.RuneError):
		return Texts("string", v.Str)
	case v.Type == gjson.Number:
		return digestNumber(v.Raw)
	case v.Type != gjson.JSON || depth == maxDepth:
		return Texts(strings.TrimSpace(v.Raw))
	}
	var sum uint64
	for key, value := range v.ForEach {
		name := payload.MemberName(key)
		if rest, ignored := ignore.below(name); !ignored {
			sum += Mix(Texts(name), digestJSON(value, rest, depth+1))
		}
	}
	return Mix(uint64(v.Raw[0]), sum)
}

// digestNumber takes 1.50 and 15e-1 alike, and loses no digit as a float would.
func digestNumber(raw string) uint64 {
	mantissa, exponent, _ := strings.Cut(strings.ToLower(raw), "e")
	power, err := strconv.ParseInt(cmp.Or(exponent, "0"), 10, 32)
	if err != nil {
		return Texts(raw)
	}
	mantissa, negative := strings.CutPrefix(mantissa, "-")
	whole, fraction, _ := strings.Cut(mantissa, ".")
	digits := strings.TrimRight(whole+fraction, "0")
	power += int64(len(whole) - len(digits))
	if digits = strings.TrimLeft(digits, "0"); digits == "" {
		power, negative = 0, false
	}
	return Mix(Texts("number", strconv.FormatBool(negative), digits), uint64(power))
}

// Paths lead to fields of a body. A key of "*" stands for any key or index.
type Paths []payload.Path

// below returns what is left of the paths that go through key, or reports that one ends there.
func (paths Paths) below(key string) (rest Paths, ends bool) {
	for _, path := range paths {
		switch {
		case path[0] != key && path[0] != "*":
		case len(path) == 1:
			return nil, true
		default:
			rest = append(rest, path[1:])
		}
	}
	return rest, false
}

// hasField reports whether a path names a form's field, whose name may have dots of its own.
func (paths Paths) hasField(name string) (ends bool) {
	for key := range strings.SplitSeq(name, ".") {
		if paths, ends = paths.below(key); ends || len(paths) == 0 {
			break
		}
	}
	return ends
}
