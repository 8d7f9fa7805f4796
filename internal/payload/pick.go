package payload

import (
	"strings"

	"github.com/tidwall/gjson"
)

// Path leads to a value, by the keys of objects and the indexes of arrays.
// In a form, a path joined with dots is a field's name.
type Path []string

// Found is the value at a path.
type Found struct {
	Text       string // the string, or the number with every digit; "" for anything else
	Start, End int    // where in Body.JSON it is written, or zero
}

// Pick sets found[i] to what is at paths[i], for up to 64 paths in one pass.
// Of a repeated key the last counts, as it does for jq and for most applications.
func (b *Body) Pick(paths []Path, found []Found) {
	clear(found)
	switch {
	case len(paths) == 0:
	case b.JSON != "":
		pick(gjson.Parse(b.JSON), 0, 1<<len(paths)-1, paths, found)
	case b.Err == nil:
		for i, path := range paths {
			found[i].Text = only(b.Fields, strings.Join(path, "."))
		}
	}
}

// pick looks in parent, which is depth keys down. open has a bit for each of the paths that lead through it.
func pick(parent gjson.Result, depth int, open uint64, paths []Path, found []Found) {
	if parent.Type != gjson.JSON {
		return
	}
	for key, value := range parent.ForEach {
		var deeper uint64
		name := MemberName(key)
		for i, path := range paths {
			switch {
			case open&(1<<i) == 0 || path[depth] != name:
			case len(path) == depth+1:
				found[i] = Found{Scalar(value), value.Index, value.Index + len(value.Raw)}
			default:
				found[i].Text, deeper = "", deeper|1<<i
			}
		}
		if deeper != 0 {
			pick(value, depth+1, deeper, paths, found)
		}
	}
}

// At returns the text that Pick finds at one path.
func (b *Body) At(path ...string) string {
	var found [1]Found
	b.Pick([]Path{path}, found[:])
	return found[0].Text
}
