package identity

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"holdfast/internal/payload"
)

// Bounds on the search for differences. Past the last two, the value as a whole is named.
const (
	maxDifferences     = 10
	maxDifferenceDepth = 8
	maxMembers         = 10_000
)

// wholeBody names a difference that is in no one field.
const wholeBody = "the body"

// Differences returns the first few fields in which later differs from c, and none only
// if they are equal. Where later has the text redacted in place of a string, that is no difference.
func (c *Content) Differences(later *Content, redacted string) []string {
	d := differ{redacted: redacted}
	if c.text != later.text || c.json.Exists() != later.json.Exists() {
		return []string{wholeBody}
	}
	d.compare(nil, c.json, later.json, c.ignore)
	before, after := c.fieldDigests(), later.fieldDigests()
	for _, name := range allKeys(before, after) {
		if before[name] != after[name] {
			d.add([]string{name})
		}
	}
	return d.found
}

type differ struct {
	redacted string
	found    []string
}

func (d *differ) add(path []string) {
	switch {
	case len(d.found) == maxDifferences:
	case len(path) == 0:
		d.found = append(d.found, wholeBody)
	default:
		d.found = append(d.found, fmt.Sprintf("%.128s", strings.Join(path, ".")))
	}
}

func (d *differ) compare(path []string, a, b gjson.Result, ignore Paths) {
	switch {
	case len(d.found) == maxDifferences, a.Raw == b.Raw:
		return
	case d.redacted != "" && a.Type == gjson.String && b.Str == d.redacted:
		return
	}
	if len(path) < maxDifferenceDepth && a.Type == gjson.JSON && b.Type == gjson.JSON && a.IsArray() == b.IsArray() {
		if before, after := members(a), members(b); before != nil && after != nil {
			for _, name := range allKeys(before, after) {
				if rest, ignored := ignore.below(name); !ignored {
					d.compare(append(path, name), before[name], after[name], rest)
				}
			}
			return
		}
	}
	if digestJSON(a, ignore, len(path)) != digestJSON(b, ignore, len(path)) {
		d.add(path)
	}
}

// members returns nil if there are too many, or if a key is repeated.
func members(v gjson.Result) map[string]gjson.Result {
	all := map[string]gjson.Result{}
	for key, value := range v.ForEach {
		name := payload.MemberName(key)
		if _, repeated := all[name]; repeated || len(all) == maxMembers {
			return nil
		}
		all[name] = value
	}
	return all
}

func allKeys[V any](a, b map[string]V) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(keys)
	return slices.Compact(keys)
}
