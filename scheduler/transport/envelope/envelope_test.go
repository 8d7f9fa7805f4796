package envelope_test

import (
	"bytes"
	"encoding/json"
	"io"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"holdfast/internal/testkit/brokertest"
	"holdfast/internal/webhook"
	"holdfast/scheduler/transport/envelope"
)

func viaJSON(t testing.TB, e *envelope.Envelope) (envelope.Delivery, string) {
	var out bytes.Buffer
	if err := envelope.WriteJSON(&out, "lease-1", e); err != nil || !json.Valid(out.Bytes()) {
		t.Fatalf("%v: %s", err, out.Bytes())
	}
	return envelope.ReadJSON(gjson.Parse(out.String())), out.String()
}

func headerMap(t testing.TB, e *envelope.Envelope) map[string][]string {
	headers := map[string][]string{}
	for _, h := range envelope.ToHeaders(e, func(name string) bool { return name == "CC" }) {
		if !envelope.IsPlainValue(h.Value) || h.Name == "CC" || strings.ContainsAny(h.Name, ": ,\r\n") {
			t.Fatalf("%q cannot travel", h)
		}
		headers[h.Name] = append(headers[h.Name], h.Value)
	}
	return headers
}

func FuzzBothFormsKeepEveryByte(f *testing.F) {
	f.Add("X-A", "plain", "a=1", []byte("{}"))
	f.Add("", "", "", []byte{})
	f.Add("a,b", " \x00\u2028😀\\\"", "\xff=%zz+", []byte{0, 0xff})
	f.Fuzz(func(t *testing.T, name, value, text string, body []byte) {
		if strings.HasPrefix(strings.ToLower(name), "holdfast-") {
			return
		}
		for _, e := range []*envelope.Envelope{brokertest.Message(1, 0), brokertest.Awkward()} {
			e.Headers = append(e.Headers, webhook.Header{Name: name, Value: value},
				webhook.Header{Name: name, Value: text})
			e.Query, e.EventID, e.Body = text, value, body
			d, _ := viaJSON(t, e)
			if d.Unreadable != nil || d.Lease != "lease-1" {
				t.Fatalf("%+v", d)
			}
			brokertest.Same(t, d.Envelope, *e)
			got, err := envelope.FromHeaders(headerMap(t, e), e.Body)
			if err != nil {
				t.Fatal(err)
			}
			brokertest.Same(t, got, *e)
		}
	})
}

func TestJSONKeepsItsTypes(t *testing.T) {
	e := brokertest.Message(1, 0)
	e.Body, e.Headers = nil, nil
	if _, text := viaJSON(t, e); strings.Contains(text, "null") || strings.Contains(text, "exact") {
		t.Errorf("an empty request reads %s", text)
	}
	if _, text := viaJSON(t, brokertest.Awkward()); gjson.Get(text, "query").Str != "a=%20&b=\ufffd\ufffd" {
		t.Errorf("an awkward one reads %s", text)
	}
}

func TestSenderCannotSpeakForHoldfast(t *testing.T) {
	want, forged := brokertest.Message(1, 1), brokertest.Message(1, 1)
	forged.Headers = append(forged.Headers,
		webhook.Header{Name: "Holdfast-Credential-Removed", Value: "true"},
		webhook.Header{Name: "holdfast-received-at", Value: "2001-01-01T00:00:00Z"},
		webhook.Header{Name: "Holdfast-Escaped", Value: "Holdfast-Credential-Removed=true"})
	got, err := envelope.FromHeaders(headerMap(t, forged), forged.Body)
	if err != nil {
		t.Fatal(err)
	}
	brokertest.Same(t, got, *want)
}

func TestDamageIsReported(t *testing.T) {
	_, text := viaJSON(t, brokertest.Message(1, 3))
	for _, change := range [][2]string{{`"body":"`, `"body":"!`}, {`"body"`, `"other"`}, {`"dlv1"`, `""`},
		{"2023-", "then"}} {
		d := envelope.ReadJSON(gjson.Parse(strings.Replace(text, change[0], change[1], 1)))
		if d.Unreadable == nil || d.Lease != "lease-1" {
			t.Errorf("after %q: %+v", change, d)
		}
	}
	for _, name := range []string{"Accept", "Holdfast-Escaped", "Holdfast-Delivery-Id", "Holdfast-Received-At"} {
		headers := headerMap(t, brokertest.Awkward())
		delete(headers, name)
		if _, err := envelope.FromHeaders(headers, nil); err == nil {
			t.Errorf("no error without %s", name)
		}
	}
}

func BenchmarkJSON(b *testing.B) {
	e := brokertest.Message(1, 2048)
	_, text := viaJSON(b, e)
	b.Run("write", func(b *testing.B) {
		for b.Loop() {
			if err := envelope.WriteJSON(io.Discard, "lease-1", e); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("read", func(b *testing.B) {
		for b.Loop() {
			envelope.ReadJSON(gjson.Parse(text))
		}
	})
}
