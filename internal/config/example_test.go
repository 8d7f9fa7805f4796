package config

import (
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"
)

func readExample() string { return string(must(os.ReadFile("../../config.example.toml"))) }

// switchOn enables the example's settings that are off. Prose has a space after its #.
func switchOn(example string) string {
	return regexp.MustCompile(`(?m)^#([a-z\[])`).ReplaceAllString(example, "$1")
}

// eachSetting visits the settings under a bound table. The schema's type names the table.
func eachSetting(table reflect.Value, visit func(table, key string, present bool)) {
	if destination, ok := table.Addr().Interface().(*destinationSchema); ok {
		for i, kind := range AllKinds {
			keys := reflect.New(reflect.TypeOf(kind.Keys)).Elem()
			if destination.kinds != nil {
				keys = destination.kinds[i].keys
			}
			eachSetting(keys, visit)
		}
	}
	for key, field := range schemaFields(table.Type()) {
		switch value := table.FieldByIndex(field.Index); {
		case isSetting(field.Type):
			visit(table.Type().String(), key, value.FieldByName("present").Bool())
		case value.Kind() == reflect.Struct:
			eachSetting(value, visit)
		case isSetting(field.Type.Elem().Elem()):
			visit(table.Type().String(), key, value.Len() > 0)
		default:
			eachSetting(reflect.New(field.Type.Elem().Elem()).Elem(), visit)
			for _, entry := range value.Seq2() {
				eachSetting(entry.Elem(), visit)
			}
		}
	}
}

func TestExampleShowsTheDefaults(t *testing.T) {
	t.Setenv("GITHUB_SECRET", "canary")
	dir := t.TempDir()
	sameConfig(t, mustLoad(t, dir, readExample()), mustLoad(t, dir, pipeline))
}

func TestExampleIsValidWithEverythingOn(t *testing.T) {
	example := switchOn(readExample())
	for _, match := range regexp.MustCompile(`env:(\w+)`).FindAllStringSubmatch(example, -1) {
		t.Setenv(match[1], "value-of-"+match[1])
	}
	dir := certificateDir(t)
	write(t, dir, "admin-token", "canary\n")
	if c := mustLoad(t, dir, example); c.TLS.ACME == nil || c.Destinations["home"] == nil {
		t.Error("the settings that are off were not switched on")
	}
}

func TestExampleIsComplete(t *testing.T) {
	example := switchOn(readExample())
	l := must(parse([]byte(example), "example.toml"))
	l.kinds = AllKinds
	shown := map[string]bool{}
	eachSetting(reflect.ValueOf(l.bindOnly(sortedKeys(l.values)...)).Elem(), func(table, key string, present bool) {
		shown[table+" "+key] = shown[table+" "+key] || present
	})
	for name, present := range shown {
		if !present {
			t.Errorf("config.example.toml lacks %s", name)
		}
	}
	for _, line := range regexp.MustCompile(`(?m)^\w+ = .*`).FindAllString(example, -1) {
		if !strings.Contains(line, " # ") {
			t.Errorf("config.example.toml does not explain %s", line)
		}
	}
}

func TestReferenceIsCompleteAndItsSampleLoads(t *testing.T) {
	page := string(must(os.ReadFile("../../docs/configuration.md")))
	eachSetting(reflect.ValueOf(&fileSchema{}).Elem(), func(table, key string, _ bool) {
		if !regexp.MustCompile("(?m)^\\| (\\w+ \\| |`\\w+`, )?`" + key + "`").MatchString(page) {
			t.Errorf("docs/configuration.md has no row for %s of %s", key, table)
		}
	})
	t.Setenv("GITHUB_SECRET", "canary")
	dir := t.TempDir()
	sample := regexp.MustCompile("(?s)```toml\n(.*?)```").FindStringSubmatch(page)[1]
	sameConfig(t, mustLoad(t, dir, sample), mustLoad(t, dir, pipeline))
}
