package provider

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"holdfast/internal/identity"
	"holdfast/internal/webhook"
)

func TestEveryProviderHasASender(t *testing.T) {
	for _, name := range Names() {
		if name != providerNone && !slices.ContainsFunc(senders(), func(p sender) bool { return p.provider == name }) {
			t.Errorf("nothing tests %s", name)
		}
	}
}

func TestVerify(t *testing.T) {
	for _, p := range senders() {
		t.Run(p.provider, func(t *testing.T) {
			v, req := p.verifier(t, keyB, keyA), p.send(usual(keyA))
			original := clone(req)
			got := v.Verify(req, arrival)
			if !reflect.DeepEqual(req, original) {
				t.Error("the request was changed")
			}
			clear(req.Body) // the verdict must outlive the buffer
			if got.Outcome != Event || got.Secret != 1 || got.EventID != p.id || got.EventType != p.eventType || got.Answer.Status/100 != 2 {
				t.Errorf("authentic: %+v", got)
			}
			if (got.Identity.Key != "") != (p.id != "") || v.YieldsEventType() != (p.eventType != "") {
				t.Errorf("key %q, yields a type: %t", got.Identity.Key, v.YieldsEventType())
			}

			tampered := clone(original)
			tampered.Body = bytes.Replace(tampered.Body, []byte("1001"), []byte("1002"), 1)
			wantTampered, wantLate := SignatureMismatch, TimestampStale
			if p.bodyUnsigned {
				wantTampered = ""
			}
			late := p.window + time.Second
			if p.window == 0 {
				late, wantLate = 1000*time.Hour, ""
			}
			for name, c := range map[string]struct {
				req   *webhook.Request
				after time.Duration
				want  Reason
			}{
				"wrong secret": {p.send(usual(keyC)), 0, SignatureMismatch},
				"unsigned":     {post(`{}`), 0, SignatureMissing},
				"tampered":     {tampered, 0, wantTampered},
				"just in time": {original, p.window, ""},
				"late":         {original, late, wantLate},
			} {
				got := v.Verify(c.req, arrival.Add(c.after))
				if got.Reason != c.want || (got.Outcome == Rejected) != (c.want != "") || c.want != "" && (got.DedupeKeys != nil || got.Identity.Key != "") {
					t.Errorf("%s: got %+v, want reason %q", name, got, c.want)
				}
			}
		})
	}
}

func TestRotationUnderLoadRefusesNothing(t *testing.T) {
	var wg sync.WaitGroup
	for _, p := range senders() {
		v := p.verifier(t, keyA, keyB)
		for index, key := range []string{keyA, keyB, keyA, keyB} {
			req := p.send(usual(key))
			wg.Go(func() {
				for range 25 {
					if got := v.Verify(req, arrival); got.Outcome != Event || got.Secret != index%2 {
						t.Errorf("%s: %+v", p.provider, got)
						return
					}
				}
			})
		}
	}
	wg.Wait()
}

func TestSignatureForms(t *testing.T) {
	const body, now = `{"a":"b c"}`, "1790000000"
	stripe := func(header string) *webhook.Request { return post(body, "stripe-signature", header) }
	good := hexMAC(keyA, now+"."+body)
	giteaForm := func(form string) *webhook.Request {
		return post(form, contentType, formType, "X-Gitea-Signature", hexMAC(keyA, body))
	}
	payload := "payload=" + url.QueryEscape(body)
	giteaGet := giteaForm("")
	giteaGet.Method, giteaGet.Query = "GET", payload
	sum := sha256.Sum256([]byte(body))
	hashed := "bodySHA256=" + hex.EncodeToString(sum[:])
	twilio := func(signedURL, query, body string, headers ...string) *webhook.Request {
		req := post(body, append(headers, "X-Twilio-Signature", b64(hmacOf(sha1.New, keyA, signedURL)))...)
		req.Query = query
		return req
	}
	const at = publicURL + "/in/x"
	hubspot := senderOf("hubspot").send(sending{key: keyA, url: at + "?to=a@b%20c", at: arrival, data: "1"})
	hubspot.Query = "to=a%40b%20c"
	items := func(elements ...string) *webhook.Request {
		return post(`{"notificationItems":[` + strings.Join(elements, ",") + `]}`)
	}
	item := adyenElement(keyA, "P1", "1")
	future := usual(keyA)
	future.at = arrival.Add(time.Hour)
	multipart := "--b\r\nContent-Disposition: form-data; name=\"token\"; filename=\"f\"\r\n\r\nfile\r\n"
	for name, value := range map[string]string{"timestamp": now, "token": "t", "signature": hexMAC(keyA, now+"t")} {
		multipart += "--b\r\nContent-Disposition: form-data; name=\"" + name + "\"\r\n\r\n" + value + "\r\n"
	}

	for _, c := range []struct {
		provider, name string
		req            *webhook.Request
		want           Reason
	}{
		{"stripe", "junk beside a good entry", stripe("v1=zz, v1=" + hexMAC(keyB, "") + ",x,v1=" + good + ",t=" + now), ""},
		{"stripe", "upper case", stripe("t=" + now + ",v1=" + strings.ToUpper(good)), ""},
		{"stripe", "only v0", stripe("t=" + now + ",v0=" + good), SignatureMalformed},
		{"stripe", "cut short", stripe("t=" + now + ",v1=" + good[:32]), SignatureMalformed},
		{"stripe", "no timestamp", stripe("v1=" + hexMAC(keyA, "."+body)), SignatureMalformed},
		{"stripe", "future", senderOf("stripe").send(future), ""},
		{"standard-webhooks", "future", sendStandard(future), TimestampStale},
		{"linear", "future", senderOf("linear").send(future), TimestampStale},
		{"linear", "no timestamp", post(body, "Linear-Signature", hexMAC(keyA, body), "Linear-Timestamp", now+"000"), TimestampStale},
		{"github", "SHA-1 alone", post(body, "X-Hub-Signature", "sha1="+hex.EncodeToString(hmacOf(sha1.New, keyA, body))), SignatureMissing},
		{"github", "empty body", post("", "X-Hub-Signature-256", "sha256="+hexMAC(keyA, "")), ""},
		{"gitlab", "token in place of a signature", post(body, "X-Gitlab-Token", whsec(keyA)), SignatureMissing},
		{"gitea", "form", giteaForm(payload), ""},
		{"gitea", "query", giteaGet, ""},
		{"gitea", "second payload", giteaForm(payload + "&payload=evil"), SignatureMalformed},
		{"twilio", "JSON", twilio(at+"?"+hashed, hashed, body), ""},
		{"twilio", "other JSON", twilio(at+"?"+hashed, hashed, "{}"), SignatureMismatch},
		{"twilio", "JSON taken away", twilio(at+"?"+hashed, hashed, "", contentType, formType), SignatureMismatch},
		{"twilio", "JSON without its hash", twilio(at, "", body), SignatureMalformed},
		{"twilio", "default port", twilio(publicURL+":443/in/x", "", ""), ""},
		{"twilio", "query escaped afresh", twilio(at+"?a=b%20c%2F", "a=b+c/", ""), ""},
		{"twilio", "other scheme", twilio("http://hooks.example.com/in/x", "", ""), SignatureMismatch},
		{"twilio", "too many fields", twilio(at, "", strings.Repeat("a&", maxTwilioFields), contentType, formType), SignatureMalformed},
		{"twilio", "SHA-256", post("", "X-Twilio-Signature", b64MAC(keyA, at), "X-Twilio-Webhooks-Signature-Settings", "key=k, algorithm=HMAC_SHA256"), ""},
		{"hubspot", "partly decoded URL", hubspot, ""},
		{"mailgun", "form", post("a=%zz&timestamp="+now+"&token=t&signature="+hexMAC(keyA, now+"t"), contentType, formType), ""},
		{"mailgun", "multipart", post(multipart+"--b--\r\n", contentType, "multipart/form-data; boundary=b"), ""},
		{"mailgun", "subaccount", post(`{"signature":{"timestamp":"` + now + `","token":"t","signature":"` + hexMAC(keyB, now+"t") +
			`","parent-signature":"` + hexMAC(keyA, now+"t") + `"}}`), ""},
		{"adyen", "two items", items(item, adyenElement(keyA, "P2", "1")), ""},
		{"adyen", "no items", items(), SignatureMissing},
		{"adyen", "a forged second item", items(item, adyenElement(keyB, "P2", "1")), SignatureMismatch},
		{"adyen", "an unsigned first item", items(`{"NotificationRequestItem":{}}`, item), SignatureMissing},
		{"adyen", "a repeated field", items(strings.Replace(item, `2500`, `2500,"value":1`, 1)), SignatureMalformed},
		{"adyen", "a field in another case", items(strings.Replace(item, `2500`, `2500,"VALUE":1`, 1)), SignatureMalformed},
		{"adyen", "a second list", post(`{"notificationItems":[` + item + `],"notificationItems":[{}]}`), SignatureMalformed},
	} {
		got := senderOf(c.provider).verifier(t, keyA).Verify(c.req, arrival)
		if got.Reason != c.want || (got.Outcome == Event) != (c.want == "") {
			t.Errorf("%s, %s: got %+v, want reason %q", c.provider, c.name, got, c.want)
		}
	}
}

func TestPublicKeyIsNeverAnHMACKey(t *testing.T) {
	public := string(edKey(keyA)[32:])
	if got := source(t, providerStandard, "whpk_"+b64([]byte(public))).Verify(sendStandard(usual(public)), arrival); got.Outcome != Rejected {
		t.Errorf("%+v", got)
	}
}

func TestTolerance(t *testing.T) {
	for _, c := range []struct {
		provider  string
		tolerance time.Duration
		want      Outcome
	}{{"stripe", 0, Event}, {"stripe", 2 * time.Hour, Event}, {"zoom", time.Minute, Rejected}, {"mailgun", time.Minute, Rejected}} {
		p := senderOf(c.provider)
		p.options.Tolerance = &c.tolerance
		if got := p.verifier(t, keyA).Verify(p.send(usual(keyA)), arrival.Add(time.Hour)); got.Outcome != c.want {
			t.Errorf("%+v: %+v", c, got)
		}
	}
}

func TestMailgunReplays(t *testing.T) {
	v := newVerifier(t, Options{Provider: "mailgun", Secrets: []string{keyA}, DedupeWindow: 48 * time.Hour, Tolerance: new(time.Duration)})
	const event = `{"id":"I","timestamp":1790000000.5}`
	first := v.Verify(mailgunEvent(keyA, "1790000000", "123abc", event), arrival)
	for name, c := range map[string]struct {
		req       *webhook.Request
		duplicate bool
		reason    Reason
	}{
		"same token, other payload":      {req: mailgunEvent(keyA, "1790000000", "123abc", `{"id":"J"}`), duplicate: true},
		"retry signed the next day":      {req: mailgunEvent(keyA, "1790086400", "other", event), duplicate: true},
		"same ID on another day":         {req: mailgunEvent(keyA, "1790086400", "other", `{"id":"I","timestamp":1790086400}`)},
		"older than the window":          {req: mailgunEvent(keyA, "1789000000", "other", event), reason: TimestampStale},
		"digit moved into the timestamp": {req: mailgunEvent(keyA, "17900000001", "23abc", `{}`), reason: TimestampStale},
		"digit moved into the token":     {req: mailgunEvent(keyA, "179000000", "0123abc", `{}`), reason: TimestampStale},
	} {
		got := v.Verify(c.req, arrival)
		duplicate := slices.ContainsFunc(got.DedupeKeys, func(k string) bool { return slices.Contains(first.DedupeKeys, k) }) ||
			got.Identity.Key == first.Identity.Key && v.Relate(first.Identity.Marks, got.Identity.Marks) == identity.Same
		if duplicate != c.duplicate || got.Reason != c.reason {
			t.Errorf("%s: %+v", name, got)
		}
	}
}

func TestEventFields(t *testing.T) {
	deep := strings.Repeat("[", 4<<20) + strings.Repeat("]", 4<<20)
	for _, c := range []struct{ path, body, want string }{
		{"id", `{"ID":"no","x":{"id":"no"},"id":"y\u00e9s"}`, "yés"},
		{"id", `{"id":12345678901234567890123}`, "12345678901234567890123"},
		{"id", `{"id":{"a":1}}`, ""},
		{"id", `{"id":null}`, ""},
		{"id", `[{"id":"no"}]`, ""},
		{"id", `text {"id":"no"}`, ""},
		{"id", `{"id":"no","cut`, ""},
		{"id", `{"deep":` + deep + `,"id":"no"}`, ""},
		{"id", `{"deep":` + deep[4<<20-9000:][:18000] + `,"id":"yes"}`, "yes"},
		{"id", `{"id":"no","id":"yes"}`, "yes"},
		{"id", `{"id":"no","broken":}`, ""},
		{"a.0.b", `{"a":[{"b":"yes"}]}`, "yes"},
		{"@this.i*", `{"@this":{"id":"no","i*":"yes"}}`, "yes"},
		{"id", `a=1&id=y+s`, "y s"},
		{"a.b", `payload=` + url.QueryEscape(`{"a":{"b":"yes"}}`), "yes"},
	} {
		v := newVerifier(t, Options{Provider: providerNone, EventID: "body:" + c.path})
		if got := v.Verify(post(c.body, contentType, formType), arrival); got.EventID != c.want || got.Secret != -1 {
			t.Errorf("%s in %.60s: %+v", c.path, c.body, got)
		}
	}
}

func TestLongLabelsAreCappedYetStayDistinct(t *testing.T) {
	v := newVerifier(t, Options{Provider: providerNone, EventID: "body:id", EventType: "body:id"})
	long := "x" + strings.Repeat("é", 5000)
	a, b := v.Verify(post(`{"id":"`+long+`a"}`), arrival), v.Verify(post(`{"id":"`+long+`b"}`), arrival)
	if a.EventType != long[:maxLabel-1] || a.EventID != a.EventType || a.Identity.Key == b.Identity.Key || len(a.Identity.Key) > maxLabel {
		t.Errorf("%+v\n%+v", a, b)
	}
}

func TestAtAndIdentify(t *testing.T) {
	p, s := senderOf("square"), usual(keyA)
	s.url = "https://edge.example.com/hooks/in/x"
	v, req := p.verifier(t, keyA), p.send(s)
	if v.At("https://edge.example.com/hooks/").Verify(req, arrival).Outcome != Event || v.Verify(req, arrival).Outcome != Rejected {
		t.Error("only the copy should verify under the edge's URL")
	}
	got := source(t, "telegram", keyA).Identify(post(`{"update_id":7,"message":{}}`))
	if got.Outcome != Event || got.Secret != -1 || got.EventType != "message" || got.Identity.Key != "7" {
		t.Errorf("%+v", got)
	}
}
