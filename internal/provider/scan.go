package provider

import (
	"slices"
	"strconv"

	"holdfast/internal/webhook"
)

// maxPaths is the most JSON paths that one source reads: two each for ID and type, and the times.
const maxPaths = 6

// pathSet has a bit for each of a scan's paths.
type pathSet uint8

// scan reads the JSON paths of several fields in one pass over a body.
type scan struct {
	places [maxPaths]*place
	values [maxPaths]string
	count  int
	seen   pathSet // of a repeated key, the first counts
	wanted pathSet // the pass ends once these have values, since the others are only their fallbacks
}

func (s *scan) read(body []byte, fields ...field) {
	for _, f := range fields {
		for i := range f {
			if f[i].keys == nil {
				continue
			}
			if i == 0 || f[i-1].keys == nil {
				s.wanted |= 1 << s.count
			}
			s.places[s.count] = &f[i]
			s.count++
		}
	}
	if s.count > 0 && looksLikeJSON(body) {
		s.descend(&cursor{rest: asString(body)}, 1<<s.count-1, 0)
	}
}

// descend reads the value at c, to which the first depth keys of paths have led.
func (s *scan) descend(c *cursor, paths pathSet, depth int) {
	start, opening, closing := *c, byte('{'), byte('}')
	if c.peek() == '[' {
		opening, closing = '[', ']'
	}
	for index, more := 0, c.enter(opening); more; index, more = index+1, c.next(closing) {
		var key string
		if opening == '{' {
			key = c.key()
		} else {
			key = strconv.Itoa(index)
		}
		var deeper pathSet
		for i, p := range s.places[:s.count] {
			switch bit := pathSet(1) << i; {
			case paths&^s.seen&bit == 0 || p.keys[depth] != key:
			case len(p.keys) > depth+1:
				deeper |= bit
			default:
				ahead := *c
				s.seen |= bit
				if s.values[i] = scalarText(ahead.value()); s.values[i] != "" {
					s.wanted &^= bit
				}
			}
		}
		if deeper != 0 {
			s.descend(c, deeper, depth+1)
		} else {
			c.skip()
		}
		if s.wanted == 0 {
			return
		}
		// Skipping a value as a whole is much quicker than walking most of it.
		if paths&^s.seen == 0 && len(c.rest) > len(start.rest)/2 {
			*c = start
			c.skip()
			return
		}
	}
}

// find returns the value of one of the fields that were read. It may share memory with req.
func (s *scan) find(f field, req *webhook.Request) string {
	for i := range f {
		var value string
		switch p := &f[i]; {
		case p.header != "":
			value = req.Headers.Get(p.header)
		case p.find != nil:
			value = p.find(req)
		case p.forms && !looksLikeJSON(req.Body) && isForm(req):
			value = p.inForm(asString(req.Body))
		default:
			value = s.values[slices.Index(s.places[:], p)]
		}
		if value != "" {
			return value
		}
	}
	return ""
}
