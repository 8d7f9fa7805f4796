package route

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/itchyny/gojq"
)

// These functions estimate the bytes that a step would make. They may stop counting once past the limit.

const (
	elementSize   = 16   // one place in an array
	memberSize    = 32   // one name and value in an object
	matchSize     = 400  // the object for a match, or for one of its groups
	maxTimeLength = 1024 // the widest that a % of strftime can be padded
)

func (l stepLimit) spelledOut(v any) float64 { return float64(int64(l) - roomAfter(v, int64(l), 0)) }

func count(v any) float64 {
	array, _ := v.([]any)
	object, _ := v.(map[string]any)
	return float64(len(array) + len(object))
}

func repeated(v, times any) float64 {
	text, _ := v.(string)
	if text == "" {
		return 0
	}
	n, _ := gojq.ToFloat64(times)
	return float64(len(text)) * n
}

// madeAlong returns the memory that setting path in v adds: an index past an array's end fills the gap.
func (l stepLimit) madeAlong(v, path any) (bytes float64) {
	keys, _ := path.([]any)
	if len(keys) > maxDepth { // gojq recurses for each, and a full stack is fatal
		return float64(l) + 1
	}
	for _, key := range keys {
		array, _ := v.([]any)
		object, _ := v.(map[string]any)
		v = nil
		if name, ok := key.(string); ok {
			v = object[name]
		} else if i, ok := gojq.ToFloat64(key); ok && i >= float64(len(array)) {
			bytes += (i - float64(len(array))) * elementSize
		} else if ok && i >= 0 {
			v = array[int(i)]
		}
	}
	return bytes
}

// gathered weighs the one array that holds what v's arrays hold, down to depth.
func (l stepLimit) gathered(v any, depth float64) (bytes float64) {
	elements, _ := v.([]any)
	if object, ok := v.(map[string]any); ok {
		elements = slices.Collect(maps.Values(object))
	}
	var gather func([]any, int)
	gather = func(elements []any, level int) {
		for _, element := range elements {
			if array, ok := element.([]any); ok && float64(level) < depth && bytes <= float64(l) {
				bytes += float64(len(array)) * elementSize
				gather(array, level+1)
			}
		}
	}
	gather(elements, 0)
	return bytes
}

// merged weighs a * b for objects, which copies each object that both have.
func (l stepLimit) merged(a, b any) float64 {
	left, isLeft := a.(map[string]any)
	right, isRight := b.(map[string]any)
	if !isLeft || !isRight {
		return 0
	}
	bytes := float64(max(len(left), len(right))) * memberSize
	for name, member := range right {
		if bytes > float64(l) {
			break
		}
		bytes += l.merged(left[name], member)
	}
	return bytes
}

// transposed counts every row as the longest, to which the others are padded.
func transposed(v any) float64 {
	rows, _ := v.([]any)
	var longest float64
	for _, row := range rows {
		longest = max(longest, count(row))
	}
	return count(rows) * longest * elementSize
}

func formattedTime(format any) float64 {
	text, _ := format.(string)
	return float64(strings.Count(text, "%")) * maxTimeLength
}

// matched weighs a search for every match, which gojq finishes before it gives the first.
func (l stepLimit) matched(v, re, flags any) float64 {
	if both, _ := re.([]any); len(both) > 1 {
		re, flags = both[0], both[1]
	}
	text, _ := v.(string)
	source, _ := re.(string)
	letters, _ := flags.(string)
	if !strings.Contains(letters, "g") || float64(len(text)+1)*float64(strings.Count(source, "(")+1)*matchSize <= float64(l) {
		return 0 // it fits even if every byte matches
	}
	if strings.Contains(letters, "i") {
		source = "(?i)" + source
	}
	if strings.Contains(letters, "m") {
		source = "(?s)" + source
	}
	compiled, err := regexp.Compile(source)
	if err != nil {
		return 0 // gojq reports it
	}
	each := float64(compiled.NumSubexp()+1) * matchSize
	return float64(len(compiled.FindAllStringIndex(text, int(float64(l)/each)+1))) * each
}
