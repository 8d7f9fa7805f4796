package payload

import (
	"bytes"
	"encoding/json"
	"runtime"
	"strings"
	"testing"

	"github.com/valyala/fasthttp"

	"holdfast/internal/webhook"
)

const (
	event     = `{"name":"Zoë"}`
	multiType = "multipart/form-data; boundary=B"
)

func request(body, contentType string, encodings ...string) *webhook.Request {
	r := &webhook.Request{Body: []byte(body), Headers: webhook.Headers{{Name: "content-type", Value: contentType}}}
	for _, encoding := range encodings {
		r.Headers = append(r.Headers, webhook.Header{Name: "content-encoding", Value: encoding})
	}
	return r
}

func packed(pack func(dst, src []byte) []byte, text string) string {
	return string(pack(nil, []byte(text)))
}

func gzipped(text string) string { return packed(fasthttp.AppendGzipBytes, text) }

// form takes, for each part, what follows `name=` in its head, and then its content.
func form(parts ...string) (body string) {
	for i := 0; i < len(parts); i += 2 {
		body += "--B\r\nContent-Disposition: form-data; name=" + parts[i] + "\r\n\r\n" + parts[i+1] + "\r\n"
	}
	return body + "--B--\r\n"
}

func TestRead(t *testing.T) {
	for name, c := range map[string]struct {
		r    *webhook.Request
		want string // the value as JSON, or the error
	}{
		"JSON under no type":   {request(event, ""), event},
		"JSON under a form's":  {request(event, formType), event},
		"JSON under multipart": {request(event, multiType), event},
		"a broken type":        {request(event, "application/json;;=, x"), event},
		"UTF-8 BOM":            {request("\ufeff"+event, "text/plain; charset=latin1"), event},
		"UTF-16 BOM":           {request("\xfe\xff\x00[\x00\"\x00\xeb\x00\"\x00]", "application/json"), `["ë"]`},
		"UTF-16":               {request("[\x001\x00]\x00", "application/json; charset=UTF-16LE"), `[1]`},
		"Latin-1":              {request("{\"name\":\"Zo\xeb\"}", `application/json; Charset="ISO-8859-1"`), event},
		"Shift JIS":            {request("[\"\x95\x5c\"]", "application/json; charset=Shift_JIS"), `["表"]`},
		"no charset guessed":   {request("\"Zo\xeb\"", ""), "\"Zo\ufffd\""},
		"gzip":                 {request(gzipped("\ufeff"+event), "", "GZIP"), event},
		"deflate":              {request(packed(fasthttp.AppendDeflateBytes, event), "", "deflate"), event},
		"brotli":               {request(packed(fasthttp.AppendBrotliBytes, event), "", "br"), event},
		"zstd":                 {request(packed(fasthttp.AppendZstdBytes, event), "", "zstd"), event},
		"several codings":      {request(packed(fasthttp.AppendBrotliBytes, gzipped(event)), "", "identity, gzip", "br"), event},
		"charset as a coding":  {request(event, "", "UTF-8"), event},
		"large":                {request(gzipped(event+strings.Repeat(" ", 2*smallText)), "", "gzip"), event},

		"form":                {request("a=1&a=%zz&&b=x+%26&c", formType), `{"a":["1","%zz"],"b":"x \u0026","c":""}`},
		"form's charset":      {request("name=Zo%EB", formType+"; charset=windows-1252"), event},
		"form's _charset_":    {request("_charset_=latin1&%EB=\xeb", formType), `{"_charset_":"latin1","ë":"ë"}`},
		"form's payload":      {request(gzipped("x=1&payload=%7B%22name%22:%22Zo%EB%22%7D"), formType+";charset=latin1", "gzip"), event},
		"parts":               {request(form("name", "Zoë", "f; filename=f", "\xff\x00"), multiType), event},
		"part's charset":      {request(form("a\r\nContent-Type: text/plain; charset=koi8-r", "\xc4", "b", "\xeb"), multiType+"; charset=latin1"), `{"a":"д","b":"ë"}`},
		"part's payload":      {request(form("payload", "\ufeff"+event), multiType), event},
		"payload that is not": {request("payload=words", formType), `{"payload":"words"}`},

		"empty":            {request("", formType, "gzip"), "the body is empty"},
		"words":            {request("a=b", "text/plain"), "the body is not valid JSON (at byte 1)"},
		"no gzip guessed":  {request(gzipped(event), ""), "the body is not valid JSON (at byte 1)"},
		"broken as a form": {request(`{"a":"b=c"`, formType), "the body is not valid JSON (at byte 10)"},
		"broken payload":   {request(`payload={"a"`, formType), "the form's payload field is not valid JSON (at byte 4)"},
		"cut parts":        {request(form("a", "1")[:50], multiType), "the body is not a valid form"},
		"cut gzip":         {request(gzipped(event)[:25], "", "gzip"), "the body is not valid gzip"},
		"cut brotli":       {request(packed(fasthttp.AppendBrotliBytes, event)[:9], "", "br"), "the body is not valid br"},
		"cut zstd":         {request(packed(fasthttp.AppendZstdBytes, event)[:15], "", "zstd"), "the body is not valid zstd"},
		"unknown coding":   {request(event, "", "lzma"), `the body's Content-Encoding, "lzma", is not known`},
		"many codings":     {request(event, "", "br,br,br,br"), "the body has over 3 content encodings"},
		"unknown charset":  {request(event, "text/plain; charset=klingon"), `the body's charset, "klingon", is not known`},
		"grows in UTF-8":   {request(strings.Repeat("\x80", 1<<19), "text/plain; charset=cp1252"), "the body is over 1.0 MiB once decoded"},
		"many fields":      {request(strings.Repeat("a=&", maxFields+1), formType), "the form has over 10000 fields"},
	} {
		body := Read(c.r, 1<<20)
		value, err := body.Value()
		got, _ := json.Marshal(value)
		if err != nil {
			got = []byte(err.Error())
		}
		if string(got) != c.want {
			t.Errorf("%s: got %.200s, want %s", name, got, c.want)
		}
	}
}

func TestABombTakesNoMemory(t *testing.T) {
	r := request(strings.Repeat(gzipped(strings.Repeat(" ", 1<<20)), 4096), "", "gzip")
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	body := Read(r, Limit)
	runtime.ReadMemStats(&after)
	if took := after.TotalAlloc - before.TotalAlloc; body.Err != TooLargeError(Limit) || took > 4<<20 { //nolint:errorlint // not wrapped
		t.Errorf("%v, after allocating %d bytes", body.Err, took)
	}
}

func TestPlainJSONAllocatesNothing(t *testing.T) {
	r, name := request(event, "application/json; charset=utf-8"), ""
	n := testing.AllocsPerRun(10, func() {
		body := Read(r, Limit)
		name = body.At("name")
		Contains(r, "absent")
	})
	if n > 0 || name != "Zoë" {
		t.Errorf("%v allocations, and found %q", n, name)
	}
}

func TestContains(t *testing.T) {
	for _, c := range []struct {
		r      *webhook.Request
		wanted string
		found  bool
	}{
		{request("to=zoe%40example.com", formType), "zoe@example.com", true},
		{request("to=zoe%40example.com", formType), "to=zoe@", true},
		{request("to=zoe%40example.com", formType), "zoe%40", true},
		{request("to=zoe%40example.com", "text/plain"), "zoe@", false},
		{request(`payload=%7B%22a%22%3A%22Zo%5Cu00eb%22%7D`, formType), "Zoë", true},
		{request(`{"a":"Zo\u00EB \ud83d\ude00 https:\/\/x \"q\""}`, ""), `Zoë 😀 https://x "q"`, true},
		{request(`{"a":"Zo\u00eb"}`, ""), `Zo\u00eb`, true},
		{request(`{"a":"Zo\\u00eb"}`, ""), "Zoë", false},
		{request(`{"a":"b"}`, ""), `"a": "b"`, true},
		{request(gzipped("Zo\xeb"), "text/plain; charset=latin1", "gzip"), "Zoë", true},
		{request("not gzip", "", "gzip"), "not gzip", true},
		{request(form("a\r\nContent-Transfer-Encoding: quoted-printable", "Zo=C3=AB"), multiType), "Zoë", true},
		{request(form("f; filename=f", "in a file"), multiType), "in a file", true},
	} {
		if found, _ := Contains(c.r, c.wanted); found != c.found {
			t.Errorf("%q in %q: %v", c.wanted, c.r.Body, found)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(form("payload", event), multiType, "")
	f.Add("a=%EB&payload=[1]", formType+"; charset=gbk", "")
	for coding, pack := range map[string]func(dst, src []byte) []byte{
		"gzip": fasthttp.AppendGzipBytes, "br": fasthttp.AppendBrotliBytes, "zstd": fasthttp.AppendZstdBytes,
	} {
		f.Add(packed(pack, event), "", coding)
	}
	f.Fuzz(func(t *testing.T, text, contentType, encoding string) {
		r := request(text, contentType, encoding)
		body := Read(r, 1<<20)
		if _, err := body.Value(); (err == nil) != (body.Err == nil) || !bytes.Equal(r.Body, []byte(text)) {
			t.Fatalf("read with %v, and built with %v", body.Err, err)
		}
		for _, f := range body.Fields {
			if found, _ := Contains(r, f.Value); !found {
				t.Errorf("a search misses %q", f.Value)
			}
		}
	})
}

func BenchmarkContains(b *testing.B) {
	r := request(`[`+strings.Repeat(`{"id":"li_1Nv0FGQ9RKHgCVdK","amount":2500,"description":"Order \"1001\" (two items)"},`, 24)+`1]`, "application/json")
	b.Run("decoded", func(b *testing.B) {
		for b.Loop() {
			Contains(r, "zoe@example.com")
		}
	})
	b.Run("raw", func(b *testing.B) {
		for b.Loop() {
			bytes.Contains(r.Body, []byte("zoe@example.com"))
		}
	})
}
