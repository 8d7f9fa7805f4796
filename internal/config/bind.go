package config

import (
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// bind fills target, a part of the schema, from raw, which is nil when the key
// is absent. go-toml's own struct decoding stops at the first wrong type,
// ignores the case of keys and keeps no lines. It returns where the key stands.
func (l *loader) bind(target reflect.Value, raw any, at place, lines *lineTree) place {
	at.present = raw != nil
	if lines != nil {
		at.line = lines.line
	}
	part := target.Addr().Interface()
	if located, ok := part.(interface{ locate(place) }); ok {
		located.locate(at)
	}
	if leaf, ok := part.(interface{ assign(any) error }); ok {
		if at.present {
			if err := leaf.assign(raw); err != nil {
				l.fail(at, "%v", err)
			}
		}
		return at
	}
	table, isTable := raw.(map[string]any)
	if target.Kind() == reflect.Map {
		if at.present && !isTable {
			l.fail(at, "must be a table with a key for each name, as in %s.NAME, and not a value or a [[list]]", at.key)
		}
		l.bindNames(target, table, at, lines)
		return at
	}
	if at.present && !isTable {
		l.fail(at, "must be a table, as in [%s], and not a value or a [[list]]", at.key)
	}
	l.bindFields(target, table, at, lines)
	return at
}

func (l *loader) bindNames(target reflect.Value, table map[string]any, at place, lines *lineTree) {
	target.Set(reflect.MakeMap(target.Type()))
	for name, raw := range table {
		entry := reflect.New(target.Type().Elem().Elem())
		l.bind(entry.Elem(), raw, at.child(name), lines.child(name))
		target.SetMapIndex(reflect.ValueOf(name), entry)
	}
}

func (l *loader) bindFields(target reflect.Value, table map[string]any, at place, lines *lineTree) {
	parts, known := []reflect.Value{target}, map[string]place{}
	if destination, ok := target.Addr().Interface().(*destinationSchema); ok {
		destination.places = known
		for i, kind := range l.kinds {
			keys := reflect.New(reflect.TypeOf(kind.Keys)).Elem()
			parts, destination.kinds = append(parts, keys), append(destination.kinds, kindKeys{&l.kinds[i], keys})
		}
	}
	for _, part := range parts {
		for key, field := range schemaFields(part.Type()) {
			known[key] = l.bind(part.FieldByIndex(field.Index), table[key], at.child(key), lines.child(key))
		}
	}
	for key := range table {
		if _, is := known[key]; is {
			continue
		}
		stray := at.child(key)
		stray.line = lines.child(key).line
		choices := sortedKeys(known)
		if top, ok := schemaFields(reflect.TypeFor[fileSchema]())[key]; ok && isSetting(top.Type) {
			l.fail(stray, "unknown key here; it belongs at the top of the file, above the first [table]")
			continue
		}
		l.fail(stray, "unknown key; %s", suggest(key, choices))
		// The key that was meant need not be reported as missing too.
		if meant := nearest(key, choices); meant != "" && table[meant] == nil {
			l.blamed[at.child(meant).key] = true
		}
	}
}

// schemaFields returns a schema struct's fields by their keys in the file.
func schemaFields(t reflect.Type) map[string]reflect.StructField {
	fields := map[string]reflect.StructField{}
	for _, field := range reflect.VisibleFields(t) {
		if key := field.Tag.Get("toml"); key != "" {
			fields[key] = field
		}
	}
	return fields
}

func isSetting(t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[interface{ assign(any) error }]())
}

// child quotes an odd key, which also keeps control characters off the terminal.
// It cuts one short that may be a whole pasted line, such as a header with its credential.
func (p place) child(key string) place {
	if end := strings.IndexAny(key, ":="); end >= 0 {
		key = key[:end+1] + "…"
	}
	if !madeOf(key, nameCharacters) {
		key = strconv.Quote(key)
	}
	if p.key != "" {
		key = p.key + "." + key
	}
	return place{key: key, line: p.line}
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
