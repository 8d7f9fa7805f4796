package mask_test

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"html"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"unicode/utf16"

	"holdfast/internal/config"
	"holdfast/internal/mask"
	"holdfast/scheduler/transport/kinds"
)

const sourceSecret = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"

func echoesOf(t testing.TB, keys string) *mask.Echoes {
	t.Helper()
	c, err := config.Parse([]byte("[destinations.d]\n"+keys), "f", kinds.All)
	if err != nil {
		t.Fatal(err)
	}
	return mask.EchoesOf(c.Destinations["d"], &config.Source{Secrets: []string{sourceSecret, "ok"}})
}

func quoted(s string) string {
	text, _ := json.Marshal(s)
	return string(text[1 : len(text)-1])
}

func eachRune(format string) func(string) string {
	return func(s string) (escaped string) {
		for _, r := range s {
			escaped += fmt.Sprintf(format, r)
		}
		return escaped
	}
}

func eachByte(format string) func(string) string {
	return func(s string) (escaped string) {
		for _, c := range []byte(s) {
			escaped += fmt.Sprintf(format, c)
		}
		return escaped
	}
}

func inBase64(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) }

var spellings = map[string]func(string) string{
	"plain":         func(s string) string { return s },
	"query":         url.QueryEscape,
	"path":          url.PathEscape,
	"every byte":    eachByte("%%%02x"),
	"escaped twice": func(s string) string { return url.QueryEscape(url.QueryEscape(s)) },
	"JSON":          quoted,
	"PHP's JSON":    func(s string) string { return strings.ReplaceAll(quoted(s), "/", `\/`) },
	"JSON in JSON":  func(s string) string { return quoted(quoted(s)) },
	"JSON in ASCII": func(s string) (escaped string) {
		for _, unit := range utf16.Encode([]rune(s)) {
			escaped += fmt.Sprintf(`\u%04X`, unit)
		}
		return escaped
	},
	"bytes in Python": eachByte(`\x%02x`),
	"HTML":            html.EscapeString,
	"named entities":  strings.NewReplacer("&", "&amp;", `"`, "&quot;", "/", "&sol;", "é", "&eacute;").Replace,
	"decimal":         eachRune("&#%d;"),
	"hex entities":    eachRune("&#x%X;"),
	"JSON in a page":  func(s string) string { return html.EscapeString(quoted(s)) },
	"hex":             func(s string) string { return hex.EncodeToString([]byte(s)) },
	"hex with colons": func(s string) string { return eachByte(":%02X")(s)[1:] },
	"base64":          inBase64,
	"base64 in a URL": func(s string) string { return url.QueryEscape(inBase64(s)) },
}

func TestEchoesInEverySpelling(t *testing.T) {
	for _, secret := range []string{"sk_live_51HqLyjWDarjtT1zdp7dc", `p@/s "é😀"&<b>+%41'x`, "a1/b&2", "x7&q", "k9x"} {
		echoes := echoesOf(t, "url = 'https://a.example'\nheaders.X-Api-Key = \""+quoted(secret)+`"`)
		for name, spell := range spellings {
			if got := echoes.Mask("(no "+spell(secret)+" here)", false); got != "(no [masked] here)" {
				t.Errorf("%s as %s: %s", secret, name, got)
			}
		}
	}
}

func TestEchoesWithinBase64(t *testing.T) {
	const secret = "tok?~>_9fK2mQ7xW>>?4bN8"
	echoes := echoesOf(t, "url = 'https://a.example'\nheaders.Authorization = 'Bearer "+secret+"'")
	wrapped := regexp.MustCompile(".{20}")
	for before := range 6 {
		for _, alphabet := range []*base64.Encoding{base64.StdEncoding, base64.RawURLEncoding} {
			text := alphabet.EncodeToString([]byte(strings.Repeat("x", before) + secret + " and more"))
			for _, breakLine := range []string{"", "\r\n", `\n`} {
				got := echoes.Mask(wrapped.ReplaceAllString(text, "${0}"+breakLine), false)
				left := strings.Replace(strings.ReplaceAll(got, breakLine, ""), mask.Masked, "", 1)
				// Two characters at each end are shared with the neighbours, or are a + or -.
				if len(text)-len(left) < len(secret)*8/6-2 {
					t.Errorf("%s became %q", text, got)
				}
			}
		}
	}
}

func TestEchoesCutOffAnywhere(t *testing.T) {
	const secret = "Zq8/w&Xv<41jKp0_mB7"
	echoes := echoesOf(t, "url = 'https://a.example'\nheaders.X-Api-Key = '"+secret+"'")
	for name, spell := range spellings {
		for text, n := spell(secret), len(spell(secret[:3])); n < len(text); n++ {
			if got := echoes.Mask("no "+text[:n], true); !strings.HasPrefix(got, "no [masked]") {
				t.Errorf("%s cut at %d: %s", name, n, got)
			}
		}
	}
}

func TestWhatIsAnEcho(t *testing.T) {
	const (
		login  = "url = 'https://me:pw1@a.example/hooks/T0a9Xk3LmQ?pin=42&key=77'\n"
		basic  = "url = 'https://a.example'\nheaders.Authorization = 'Basic YWRtaW46aHVudGVyMjI='"
		cookie = "url = 'https://a.example'\nheaders.Cookie = 'session=a81Kd0z; theme=dark'"
	)
	for _, c := range []struct{ keys, answer, want string }{
		{login, "Basic bWU6cHcx is me:pw1, so pw1", "Basic [masked] is [masked], so [masked]"},
		{login, "key 77 of 1778, pin 42, pw12", "key [masked] of 1778, pin 42, pw12"},
		{login, "%2Fhooks%2F%54%30a9Xk3LmQ, t0a9xk3lmq", "%2Fhooks%2F[masked], [masked]"},
		{login, "ok: expected " + sourceSecret, "ok: expected [masked]"},
		{login, "key " + sourceSecret[:20] + "... is wrong", "key [masked]... is wrong"},
		{login, "100% &amp; more\\", "100% &amp; more\\"},
		{basic, "admin:hunter22 has the password hunter22", "[masked] has the password [masked]"},
		{basic, "h\x00u\x00n\x00t\x00e\x00r\x002\x002\x00", "[masked]\x00"},
		{cookie, "no session a81Kd0z in the dark", "no session [masked] in the dark"},
	} {
		if got := echoesOf(t, c.keys).Mask(c.answer, false); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func FuzzEchoes(f *testing.F) {
	f.Add(`%4\u00&#x`, `\ud83d&amp`)
	echoes := echoesOf(f, "url = 'https://u:pw@a.example'")
	f.Fuzz(func(t *testing.T, before, after string) {
		if got := echoes.Mask(before+sourceSecret+after, true); strings.Contains(got, sourceSecret[8:]) {
			t.Error(got)
		}
	})
}

func BenchmarkOrdinaryAnswer(b *testing.B) {
	echoes := echoesOf(b, "url = 'https://a.example/hooks'")
	b.ReportAllocs()
	for b.Loop() {
		echoes.Mask(`{"received":true}`, false)
	}
}
