package ui

import (
	"encoding/json"
	"flag"
	"maps"
	"os"
	"reflect"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"

	"holdfast/internal/wire"
	"holdfast/ui/api"
)

var update = flag.Bool("update", false, "rewrite openapi.json")

type object = map[string]any

// operations names each route's client method, whose types are the route's.
var operations = map[string]struct {
	method  any
	summary string
}{
	"GET /status":                      {(*api.Client).Status, "Troubles, health, counts, lanes and unfinished jobs"},
	"GET /stats":                       {(*api.Client).Stats, "The traffic of a period"},
	"GET /flow":                        {(*api.Client).Flow, "The sources, connections and destinations in force"},
	"GET /requests":                    {(*api.Client).Requests, "A page of requests"},
	"GET /requests/{id}":               {(*api.Client).Request, "A request with its headers and the start of its body"},
	"GET /requests/{id}/body":          {(*api.Client).RequestBody, "A request's whole body"},
	"GET /deliveries":                  {(*api.Client).Deliveries, "A page of deliveries"},
	"GET /deliveries/{id}":             {(*api.Client).Delivery, "A delivery with its attempts"},
	"GET /deliveries/{id}/body":        {(*api.Client).DeliveryBody, "The body that a delivery sends"},
	"GET /trace":                       {(*api.Client).Trace, "An event's requests, duplicates, deliveries and attempts"},
	"GET /dead-letters":                {(*api.Client).DeadLetters, "Dead letters by destination and cause"},
	"GET /tail":                        {(*api.Client).Tail, "The requests that arrived after a cursor"},
	"GET /export":                      {(*api.Client).Export, "Requests as JSON Lines, one Exported a line"},
	"POST /previews":                   {(*api.Client).Preview, "Count what a retry, replay or discard would select"},
	"POST /jobs":                       {(*api.Client).Submit, "Start a retry, replay or discard"},
	"GET /jobs":                        {(*api.Client).Jobs, "A page of jobs, newest first"},
	"GET /jobs/{id}":                   {(*api.Client).Job, "A job and its progress"},
	"POST /jobs/{id}/pause":            {(*api.Client).PauseJob, "Pause a job"},
	"POST /jobs/{id}/resume":           {(*api.Client).ResumeJob, "Resume a job"},
	"POST /jobs/{id}/cancel":           {(*api.Client).CancelJob, "Cancel a job"},
	"GET /actions":                     {(*api.Client).Actions, "A page of operator actions, newest first"},
	"POST /destinations/{name}/pause":  {(*api.Client).Pause, "Pause a destination"},
	"POST /destinations/{name}/resume": {(*api.Client).Resume, "Resume a destination"},
	"POST /pause":                      {(*api.Client).PauseAll, "Pause every destination"},
	"POST /resume":                     {(*api.Client).ResumeAll, "Resume every destination"},
	"POST /troubles/{name}/dismiss":    {(*api.Client).Dismiss, "Take a trouble that has passed off the list, by TYPE or TYPE:SUBJECT"},
	"POST /reload":                     {(*api.Client).Reload, "Apply the configuration file"},
	"POST /try":                        {(*api.Client).Try, "Run a connection's rules without sending"},
	"POST /sources/{name}/test":        {(*api.Client).SendTest, "Send a source a signed event: a sample, or one of a given type and body"},
	"GET /backup":                      {(*api.Client).Backup, "A backup of the store"},
	"POST /login-links":                {(*api.Client).LoginLink, "Make a one-time link to the console"},
	"GET /openapi.json":                {nil, "This description"},
}

var enums = map[reflect.Type]any{
	reflect.TypeFor[wire.Kind]():      []wire.Kind{wire.Retry, wire.Replay, wire.Discard},
	reflect.TypeFor[wire.Severity]():  []wire.Severity{wire.Critical, wire.Warning},
	reflect.TypeFor[wire.Safety]():    []wire.Safety{wire.NeverReached, wire.Refused, wire.MaybeProcessed},
	reflect.TypeFor[wire.JobState]():  []wire.JobState{wire.JobRunning, wire.JobPaused, wire.JobCancelling, wire.JobCancelled, wire.JobDone},
	reflect.TypeFor[wire.LaneState](): []wire.LaneState{wire.LaneRemoved, wire.LanePaused, wire.LaneDown, wire.LaneThrottled, wire.LaneFailing, wire.LaneRecovering, wire.LaneOK},
}

type schemas object

func (all schemas) of(t reflect.Type) object {
	text := object{"type": "string"}
	switch {
	case t == reflect.TypeFor[time.Time]():
		return object{"type": "string", "format": "date-time"}
	case t == reflect.TypeFor[wire.Bytes]():
		all["Bytes"] = object{"oneOf": []object{text, {"type": "object", "required": []string{"base64"}, "properties": object{"base64": text}}}}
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

func describeParameters(r route) []object {
	help := map[string]string{
		"cursor": "the next of the page before", "limit": "1 to 1000; 50 if left out", "order": "newest, or oldest",
		"id": "of a request, a delivery or a provider's event", "credentials": "true leaves credentials unmasked",
		"period": "hour, day or week; hour if left out",
	}
	for _, field := range new(wire.Filter).Fields() {
		help[field.Name] = field.Help
	}
	text, parameters := object{"type": "string"}, []object{}
	if variable := regexp.MustCompile(`\{(\w+)\}`).FindStringSubmatch(r.path); variable != nil {
		parameters = append(parameters, object{"name": variable[1], "in": "path", "required": true, "schema": text})
	}
	for _, name := range r.parameters {
		p := object{"name": name, "in": "query", "description": help[name], "schema": text}
		if name == "limit" {
			p["schema"] = object{"type": "integer"}
		}
		parameters = append(parameters, p)
	}
	if r.method == "POST" && r.path == "/jobs" {
		parameters = append(parameters, object{"name": "Idempotency-Key", "in": "header", "schema": text})
	}
	return parameters
}

func TestOpenAPIMatchesTheRoutes(t *testing.T) {
	all, paths, unused := schemas{}, map[string]object{}, maps.Clone(operations)
	for _, r := range New(Options{}).routes {
		described, ok := operations[r.method+" "+r.path]
		if !ok {
			t.Fatalf("%s %s is not among the operations", r.method, r.path)
		}
		delete(unused, r.method+" "+r.path)
		operation, success := object{"summary": described.summary, "operationId": "OpenAPI", "parameters": describeParameters(r)}, content("application/json", object{})
		if described.method != nil {
			method := reflect.ValueOf(described.method)
			name := runtime.FuncForPC(method.Pointer()).Name()
			operation["operationId"] = name[strings.LastIndex(name, ".")+1:]
			switch {
			case r.path == "/export":
				success = content("application/x-ndjson", all.of(reflect.TypeFor[wire.Exported]()))
			case method.Type().NumOut() == 1:
				success = content("application/octet-stream", object{"type": "string", "format": "binary"})
			default:
				success = content("application/json", all.of(method.Type().Out(0)))
			}
			if last := method.Type().In(method.Type().NumIn() - 1); r.method == "POST" && last.Kind() == reflect.Struct {
				operation["requestBody"] = content("application/json", all.of(last))
			}
		}
		success["description"] = "Success"
		operation["responses"] = object{"200": success, "default": object{"$ref": "#/components/responses/Refusal"}}
		if paths[r.path] == nil {
			paths[r.path] = object{}
		}
		paths[r.path][strings.ToLower(r.method)] = operation
	}
	for name := range unused {
		t.Errorf("%s has no route", name)
	}
	refusal := content("application/json", all.of(reflect.TypeFor[wire.ErrorBody]()))
	refusal["description"] = "A refusal, with a stable code and a message that names the cause"
	want, err := json.MarshalIndent(object{
		"openapi": "3.0.3", "info": object{"title": "Holdfast admin API", "version": "1"},
		"servers": []object{{"url": api.Prefix}}, "security": []object{{"token": []string{}}}, "paths": paths,
		"components": object{"schemas": all, "responses": object{"Refusal": refusal}, "securitySchemes": object{"token": object{"type": "http", "scheme": "bearer"}}},
	}, "", " ")
	if err != nil {
		t.Fatal(err)
	}
	want = regexp.MustCompile(`,\s*"required": \[\]`).ReplaceAll(append(want, '\n'), nil) // OpenAPI 3.0 allows no empty list
	if *update {
		err = os.WriteFile("openapi.json", want, 0o644)
	} else if string(want) != openAPI {
		t.Error("openapi.json is out of date: run go test ./ui -run OpenAPI -update")
	}
	if err != nil {
		t.Fatal(err)
	}
}
