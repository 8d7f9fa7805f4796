package api

import (
	"bytes"
	"encoding/json"
	"flag"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"holdfast/internal/testkit/leaktest"
	"holdfast/internal/wire"
	"holdfast/ui/router"
)

func TestMain(m *testing.M) { leaktest.Main(m) }

var update = flag.Bool("update", false, "rewrite openapi.json")

type object = map[string]any

// clientMethods calls every method of Client, to learn which route it asks for. Its types are that route's.
func clientMethods(t *testing.T, routes router.Table[*operation]) map[*operation]reflect.Method {
	asked := make(chan *operation, 1)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		op, _, _ := routes.Find(r.Method, strings.TrimPrefix(r.URL.Path, Prefix))
		asked <- op
	}))
	defer server.Close()
	methods := map[*operation]reflect.Method{}
	for method := range reflect.TypeFor[*Client]().Methods() {
		args := []reflect.Value{reflect.ValueOf(&Client{URL: server.URL}), reflect.ValueOf(t.Context())}
		for i := len(args); i < method.Type.NumIn(); i++ {
			arg := reflect.Zero(method.Type.In(i))
			if arg.Kind() == reflect.Interface {
				arg = reflect.ValueOf(io.Discard)
			}
			args = append(args, arg)
		}
		method.Func.Call(args)
		op := <-asked
		if _, taken := methods[op]; op == nil || taken {
			t.Errorf("Client.%s has no route of its own", method.Name)
		}
		methods[op] = method
	}
	return methods
}

var enums = map[reflect.Type]any{
	reflect.TypeFor[wire.Kind]():     []wire.Kind{wire.Retry, wire.Replay, wire.Discard},
	reflect.TypeFor[wire.Severity](): []wire.Severity{wire.Critical, wire.Warning},
	reflect.TypeFor[wire.Safety]():   []wire.Safety{wire.NeverReached, wire.Refused, wire.MaybeProcessed},
	reflect.TypeFor[wire.JobState](): []wire.JobState{
		wire.JobRunning, wire.JobPaused, wire.JobCancelling, wire.JobCancelled, wire.JobDone,
	},
	reflect.TypeFor[wire.LaneState](): []wire.LaneState{wire.LaneRemoved, wire.LanePaused, wire.LaneDown,
		wire.LaneThrottled, wire.LaneFailing, wire.LaneRecovering, wire.LaneOK},
}

type schemas object

func (all schemas) of(t reflect.Type) object {
	text := object{"type": "string"}
	switch {
	case t == reflect.TypeFor[time.Time]():
		return object{"type": "string", "format": "date-time"}
	case t == reflect.TypeFor[wire.Bytes]():
		all["Bytes"] = object{"oneOf": []object{
			text, {"type": "object", "required": []string{"base64"}, "properties": object{"base64": text}},
		}}
		return object{"$ref": "#/components/schemas/Bytes"}
	case enums[t] != nil:
		return object{"type": "string", "enum": enums[t]}
	}
	switch t.Kind() {
	case reflect.Pointer:
		return all.of(t.Elem())
	case reflect.String:
		return text
	case reflect.Bool:
		return object{"type": "boolean"}
	case reflect.Int, reflect.Int64:
		return object{"type": "integer"}
	case reflect.Float64:
		return object{"type": "number"}
	case reflect.Slice:
		return object{"type": "array", "items": all.of(t.Elem())}
	case reflect.Map:
		return object{"type": "object", "additionalProperties": all.of(t.Elem())}
	}
	properties, required := object{}, []string{}
	for _, field := range reflect.VisibleFields(t) {
		if name, omit, _ := strings.Cut(field.Tag.Get("json"), ","); !field.Anonymous && name != "-" {
			if properties[name] = all.of(field.Type); omit == "" {
				required = append(required, name)
			}
		}
	}
	name := regexp.MustCompile(`Page\[.*\.(\w+)\]`).ReplaceAllString(t.Name(), "${1}Page")
	all[name] = object{"type": "object", "properties": properties, "required": required}
	return object{"$ref": "#/components/schemas/" + name}
}

func content(mediaType string, schema object) object {
	return object{"content": object{mediaType: object{"schema": schema}}}
}

func describeParameters(r router.Route[*operation]) []object {
	help := map[string]string{
		"cursor": "the next of the page before", "limit": "1 to 1000; 50 if left out", "order": "newest, or oldest",
		"id": "of a request, a delivery or a provider's event", "credentials": "true leaves credentials unmasked",
		"period": "hour, day or week; hour if left out",
	}
	for _, field := range new(wire.Filter).Fields() {
		help[field.Name] = field.Help
	}
	text, parameters := object{"type": "string"}, []object{}
	if variable := regexp.MustCompile(`\{(\w+)\}`).FindStringSubmatch(r.Path); variable != nil {
		parameters = append(parameters, object{"name": variable[1], "in": "path", "required": true, "schema": text})
	}
	for _, name := range r.Handler.parameters {
		p := object{"name": name, "in": "query", "description": help[name], "schema": text}
		if name == "limit" {
			p["schema"] = object{"type": "integer"}
		}
		parameters = append(parameters, p)
	}
	if r.Method == "POST" && r.Path == "/jobs" {
		parameters = append(parameters, object{"name": "Idempotency-Key", "in": "header", "schema": text})
	}
	return parameters
}

func TestOpenAPIMatchesTheRoutes(t *testing.T) {
	all, paths, routes := schemas{}, map[string]object{}, NewHandler(Options{}).routes
	methods := clientMethods(t, routes)
	for _, r := range routes {
		operation := object{"summary": r.Handler.summary, "operationId": "OpenAPI", "parameters": describeParameters(r)}
		success := content("application/json", object{})
		if r.Path != "/openapi.json" {
			method, ok := methods[r.Handler]
			if !ok {
				t.Fatalf("Client has no method for %s %s", r.Method, r.Path)
			}
			operation["operationId"] = method.Name
			switch {
			case r.Path == "/export":
				success = content("application/x-ndjson", all.of(reflect.TypeFor[wire.Exported]()))
			case method.Type.NumOut() == 1:
				success = content("application/octet-stream", object{"type": "string", "format": "binary"})
			default:
				success = content("application/json", all.of(method.Type.Out(0)))
			}
			if last := method.Type.In(method.Type.NumIn() - 1); r.Method == "POST" && last.Kind() == reflect.Struct {
				operation["requestBody"] = content("application/json", all.of(last))
			}
		}
		success["description"] = "Success"
		operation["responses"] = object{"200": success, "default": object{"$ref": "#/components/responses/Refusal"}}
		if paths[r.Path] == nil {
			paths[r.Path] = object{}
		}
		paths[r.Path][strings.ToLower(r.Method)] = operation
	}
	refusal := content("application/json", all.of(reflect.TypeFor[wire.ErrorBody]()))
	refusal["description"] = "A refusal, with a stable code and a message that names the cause"
	want, err := json.MarshalIndent(object{
		"openapi": "3.0.3", "info": object{"title": "Holdfast admin API", "version": "1"},
		"servers": []object{{"url": Prefix}}, "security": []object{{"token": []string{}}}, "paths": paths,
		"components": object{"schemas": all, "responses": object{"Refusal": refusal},
			"securitySchemes": object{"token": object{"type": "http", "scheme": "bearer"}}},
	}, "", " ")
	if err != nil {
		t.Fatal(err)
	}
	// OpenAPI 3.0 allows no empty list.
	want = regexp.MustCompile(`,\s*"required": \[\]`).ReplaceAll(append(want, '\n'), nil)
	have, err := os.ReadFile("../openapi.json")
	if *update {
		err = os.WriteFile("../openapi.json", want, 0o644)
	} else if !bytes.Equal(have, want) {
		t.Error("openapi.json is out of date: run go test ./ui/api -run OpenAPI -update")
	}
	if err != nil {
		t.Fatal(err)
	}
}
