package config

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"
)

// Each file has one mistake, on its last line unless "#!" marks another. It
// must give one problem, on that line, that does not show the canary.
func TestMistakes(t *testing.T) {
	const (
		source      = "[sources.s]\nprovider = 'github'\nsecret = 'canary'\n"
		noSecret    = "[sources.s]\nprovider = 'github'\n"
		destination = "[destinations.d]\nurl = 'https://example.com'\n"
		noURL       = "[destinations.d]\n"
		retry       = destination + "[destinations.d.retry]\n"
		connection  = "[connections.c]\nsource = 's'\ndestination = 'd'"
	)
	t.Setenv("EMPTY", "")
	t.Setenv("BAD_URL", "https://u:canary@exa mple.com/canary")
	dir := certificateDir(t)
	write(t, dir, "blank", "\r\n")
	write(t, dir, "huge", strings.Repeat("x", maxFileSize+1))
	for _, test := range []struct{ text, want string }{
		{noSecret + "secret = canary", "needs quotes"},
		{noSecret + "secret = 'canary", "not valid TOML"},
		{noSecret + "secret = “canary”", "curly quotes"},
		{noSecret + `secret = "a"canary"`, "a double quote inside"},
		{noSecret + "secret = 'a'canary'", "a single quote inside"},
		{`sources.s = {provider = "github" secret = "canary"}`, "expected"},
		{noSecret + "secret: canary", "key = value"},
		{noSecret + "secret =\u00a0'canary'", "no-break"},
		{noSecret + "secret = 'canary\xe9'", "UTF-8"},
		{noSecret + `secret = "canary\q"`, "single quotes"},
		{source + "secret = 'canary'", "already defined"},
		{source + "[sources.s]", "already exists"},
		{destination + "breaker = False", "true or false, in lower case"},
		{destination + "breaker = no # note", "true or false, in lower case"},
		{destination + "breaker = fALSE", "true or false, in lower case"},
		{"tls = { acme = True }", "true or false, in lower case"},
		{"sources.s.provider = none", "the value needs quotes"},
		{"sources.s.provider = 'Svix'", `signs as "standard-webhooks"`},
		{"```toml", "Markdown"},
		{"; note", "comments start with #"},

		{"lisen = ':80'", `lisen: unknown key; did you mean "listen"?`},
		{"Listen = ':80'", `did you mean "listen"?`},
		{"[source.s]", `did you mean "sources"?`},
		{noSecret + "secert = 'canary'", `did you mean "secret"?`},
		{source + "public_url = 'https://example.com'", "top of the file"},
		{"log = { level = 'info', colour = true }", "log.colour: unknown key; choose from format, level"},
		{`"a\u001b[2J" = 1`, `"a\x1b[2J": unknown key`},
		{"[[sources]]", "sources.NAME"},
		{"[sources]\nprovider = 'github'", "must be a table"},
		{noSecret + "secret = 12345", "needs quotes"},
		{noURL + "url = ['https://example.com/canary']", "not a list"},

		{"listen = 'http://example.com:80'", "must be an address"},
		{"listen = 80800", "0 to 65535"},
		{"listen = 8081", "different ports"},
		{"data_dir = '~/data'", "full path"},
		{"data_dir = ''", "empty"},
		{"public_url = 'hooks.example.com'", "https://"},
		{"public_url = 'https://u:canary@example.com'", "cannot hold a user"},
		{"public_url = 'https://example.com/in/s/' #!\n" + source, `ends in the path of source "s"`},
		{"public_url = 'https://example.com/a/canary' #!\n" + source + "path = '/canary'", "ends in the path"},
		{"trusted_proxies = ['10.0.0.0/33']", "not an address"},
		{"log.level = 'loud'", "choose from debug, info, warn, error"},
		{"storage.retention = 30", "a number and a unit"},
		{"storage.retention = '0s'", "more than 0"},
		{"storage.max_size = 10", "with its unit"},
		{"storage.max_size = '16MB'", "at least 16MiB"},
		{"storage.max_size = '1,5 GB'", "comma"},
		{"admin.token = 'canary canary'", "no spaces"},

		{"tls.acme = true", "set public_url or acme_domains"},
		{"public_url = 'https://192.0.2.1'\ntls.acme = true", "full domain name"},
		{"tls.acme_email = 'a@example.com'", "without acme = true"},
		{"tls = { acme = true, acme_domains = 'a.example.com', cert_file = 'cert.pem' }", "either"},
		{"tls.cert_file = 'cert.pem'", "tls.key_file: is required"},
		{"tls = { cert_file = 'key.pem', key_file = 'key.pem' }", "no certificate"},
		{"tls = { cert_file = 'cert.pem', key_file = 'cert.pem' }", "private key"},
		{"tls = { cert_file = 'cert.pem', key_file = '-----BEGIN PRIVATE KEY----- canary' }", "not its contents"},

		{noSecret + "secret = ''", "is empty"},
		{noSecret + "secret = ['canary', ' ']", "is empty"},
		{noSecret + "secret = []", "needs a secret"},
		{noSecret + "secret = 'env:HOLDFAST_TEST_UNSET'", "HOLDFAST_TEST_UNSET is not set"},
		{noSecret + "secret = 'env:EMPTY'", "EMPTY is empty"},
		{noSecret + "secret = 'env:canary'", "is not set"},
		{noSecret + "secret = '${GITHUB_SECRET}'", "env:NAME"},
		{noSecret + "secret = 'file:missing'", "cannot read " + filepath.Join(dir, "missing")},
		{noSecret + "secret = 'file:blank'", "is empty"},
		{noSecret + "secret = 'file:huge'", "limit of 4MiB"},
		{noSecret + "secret = 'file:$HOLDFAST_TEST_UNSET/s'", "HOLDFAST_TEST_UNSET is not set"},

		{"[sources.s] #!\nsecret = 'canary'", "provider: is required"},
		{"[sources.s] #!\nprovider = 'github'", "needs a secret"},
		{"[sources.s]\nprovider = 'strpie'", `did you mean "stripe"?`},
		{"[sources.s]\nprovider = 'twilio' #!\nsecret = 'canary'", "public_url: is needed"},
		{"[sources.s]\nprovider = 'discord'\nsecret = 'canary'", "64 hex digits"},
		{"sources.holdfast.provider = 'none'", "reserved"},
		{"sources.'a/b'.provider = 'none'", "a name is"},
		{"sources." + strings.Repeat("a", 65) + ".provider = 'none'", "a name is"},
		{source + "prefix = 'v1='", "only to provider hmac"},
		{source + "max_body = '257MiB'", "at most 256MiB"},
		{source + "allow_from = []", "leave it out"},
		{source + "path = 'canary'", "start with /"},
		{source + "path = '/canary/../b'", "may hold only"},
		{source + "path = '/a?canary'", "may hold only"},
		{source + "path = '/healthz'", "itself answers"},
		{source + "path = '/pull'", "itself answers"},
		{source + "path = '/.well-known/x'", "itself answers"},
		{source + "[sources.t]\nprovider = 'none'\npath = '/in/s/'", `source "s" has the same path`},
		{source + "response.status = 302", "200 to 299"},
		{source + "response = { status = 204, body = 'ok' }", "cannot have a body"},
		{source + `response.content_type = "a\r\nb: c"`, "line break"},
		{source + "pull.token = 'canary'", "url: is required"},
		{source + "pull.url = 'https://example.com/pull/a'", "token: is required"},
		{source + "pull = { url = 'http://example.com/pull/a', token = 'canary' }", "allow_http"},
		{source + "pull = { url = 'http://localhost/pull/a', token = 'canary', proxy = 'http://example.com' }",
			"allow_http"},
		{source + "pull.url = 'nats://example.com/a'\npath = '/a'", "pull source"},

		{noURL, "url: is required"},
		{noURL + "url = 'u:canary@example.com'", "starts with"},
		{noURL + "url = 'env:BAD_URL'", "a space"},
		{noURL + "url = 'amqp://u:canary/x@example.com'", "percent-encode"},
		{noURL + "url = 'https://example.com/%canary%zz'", "not a valid URL"},
		{noURL + "url = 'kafka://u:canary@example.com'", "needs a path"},
		{noURL + "url = 'http://example.com'\nca_file = 'ca.pem'", "does not use TLS"},
		{noURL + "url = 'nats://example.com/a'\nproxy = 'http://example.com'", "only for http"},
		{"destinations.d.pull = true", "token: is required"},
		{noURL + "url = 'kafka://a:9092,b:9092/t'", "one host"},
		{noURL + "url = 'kafka://example.com/t/'", "must be a topic"},
		{noURL + "url = 'nats://example.com/a?tls=true'", "no query"},
		{noURL + "url = 'nats://example.com/a.'", "must be a subject"},
		{noURL + "url = 'nats://example.com/a.*'", "wildcard"},
		{noURL + "url = 'nats://example.com/a.>'", "wildcard"},
		{noURL + "url = 'nats://example.com/a%20b'", "no spaces"},
		{noURL + "url = 'nats://example.com/a%C2%A0b'", "no spaces"},
		{noURL + "url = 'amqp://example.com/canary'", "needs ?queue=NAME"},
		{noURL + "url = 'amqps://example.com?queue='", "needs ?queue=NAME"},
		{noURL + "url = 'amqp://example.com?routing_key=canary'", "needs ?queue=NAME"},
		{noURL + "url = 'amqp://example.com?queue=canary&exchange=b'", "not both"},
		{noURL + "url = 'amqp://example.com?queue=canary&routing_key=b'", "not both"},
		{noURL + "url = 'amqp://example.com?queue=a&canary=1'", "takes only queue"},
		{noURL + "url = 'amqp://example.com?queue=a&queue=canary'", "twice"},
		{noURL + "url = 'amqp://example.com?queue=canary%'", "percent-encode"},
		{noURL + "url = 'amqp://example.com?exchange=" + strings.Repeat("é", 128) + "'", "255 bytes"},
		{destination + "tls = true", "only for nats"},
		{destination + "sasl = 'plain'", "only for a kafka"},
		{destination + "token = 'canary'", "only for pull"},
		{destination + "ca_file = 'key.pem'", "no certificate"},
		{destination + "concurrency = 0", "more than 0"},
		{destination + "concurrency = 1.5", "whole number"},
		{destination + "rate = nan", "must be a number"},
		{destination + "breaker = 'maybe'", "true or false"},
		{destination + "sign = 'none'\nsecret = 'canary'", "no effect"},
		{destination + "headers.Content-Length = '1'", "manages itself"},
		{destination + "headers.'X Y' = 'canary'", "header name"},
		{destination + `headers.X = "canary\nY: z"`, "line break"},
		{destination + "headers = { X = 'canary', x = 'canary' }", "twice"},
		{destination + "headers.Authorization = 'Bearer env:TOKEN'", "whole value"},
		{destination + "forward_headers = 'X-Forwarded-*'", "not patterns"},
		{"admin.token = 'canary'\ndestinations.d = { pull = true, token = 'canary' }", "same as admin.token"},
		{"[destinations]\na = { pull = true, token = 'canary' }\nb = { pull = true, token = 'canary' }",
			"same as destinations.a.token"},
		{retry + "schedule = []", "at least one"},
		{retry + "schedule = ['1s', 0]", "more than 0"},
		{retry + "base = '1s'", "needs strategy"},
		{retry + "strategy = 'exponential'\nschedule = '1s'", "no effect"},
		{retry + "strategy = 'exponential'\nbase = '1m'\nmax_delay = '1s'", "at least base"},
		{retry + "retry_on = [200]", "300 to 599"},

		{pipeline + "filter = '.a =='", "connections.github-app.filter"},
		{pipeline + "transform = ''", "is empty"},
		{pipeline + "events = []", "leave it out"},
		{pipeline + "events = 'push, release'", "own quotes"},
		{pipeline + "[connections.c]\ndestination = 'app'\nsource = 'gihub'", `did you mean "github"?`},
		{pipeline + "[connections.c]\nsource = 'github'\ndestination = 'https://example.com/canary'",
			"[destinations.NAME]"},
		{"sources.s.provider = 'none'\n" + destination + connection + "\nevents = 'a'", "no event type"},
		{"sources.s.provider = 'none'\n" + destination + "secret = 'canary'\n" + connection, "nobody verified"},
		{source + destination + "sign = 'standard-webhooks'\nsecret = 'canary!' #!\n" + connection, "whsec_"},
	} {
		t.Run(test.want, func(t *testing.T) {
			upToMistake, _, _ := strings.Cut(strings.TrimSpace(test.text), "#!")
			line := strings.Count(upToMistake, "\n") + 1
			_, err := Parse([]byte(test.text), filepath.Join(dir, "holdfast.toml"), AllKinds)
			wrong, ok := errors.AsType[*Error](err)
			if !ok || len(wrong.Problems) != 1 || wrong.Problems[0].Line != line ||
				!strings.Contains(err.Error(), test.want) {
				t.Fatalf("%s\ngave: %v\nwant one problem on line %d with %q", test.text, err, line, test.want)
			}
			if strings.Contains(strings.ReplaceAll(err.Error(), dir, ""), "canary") {
				t.Errorf("the error shows a secret: %v", err)
			}
		})
	}
}

func TestEmptyFileIsRefused(t *testing.T) {
	if _, err := Load(write(t, t.TempDir(), "holdfast.toml", ""), AllKinds); err == nil ||
		!strings.Contains(err.Error(), "no settings") {
		t.Errorf("got %v", err)
	}
}

func TestProblemsComeTogetherInOrder(t *testing.T) {
	_, err := Parse([]byte(`lisen = 1
[sources.github]
provider = "githb"
max_body = true
[connections.c]
source = "github"
`), "holdfast.toml", AllKinds)

	const want = `holdfast.toml:1: lisen: unknown key; did you mean "listen"?
holdfast.toml:3: sources.github.provider: "githb" is not known; did you mean "github"?
holdfast.toml:4: sources.github.max_body: "true" is not a size; write a number and a unit, such as 512KB, 32MiB or 10GB
holdfast.toml:5: connections.c.destination: is required: the name of a destination`
	if err == nil || err.Error() != want {
		t.Errorf("got:\n%v\nwant:\n%s", err, want)
	}
}
