package provider

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"holdfast/internal/webhook"
)

// DiagnoseOptions is what a diagnosis can draw on besides the request.
type DiagnoseOptions struct {
	Others map[string]*Verifier // the other sources, by name
	// Key and CredentialHash stand in for a removed credential, as in Reverify.
	Key            []byte
	CredentialHash string
}

// Diagnosis explains a rejection to the operator. It never holds a secret or an expected signature.
type Diagnosis struct {
	Cause string // one of the Cause constants
	Text  string // what is wrong and what to do
}

// The causes.
const (
	CauseValid         = "valid" // it passes under today's configuration
	CauseMissing       = "signature_missing"
	CauseMalformed     = "signature_malformed"
	CauseMismatch      = "signature_mismatch"
	CauseClock         = "clock_skew"
	CauseURL           = "wrong_url"
	CauseOtherSource   = "other_source"
	CauseWhitespace    = "secret_whitespace"
	CauseOtherProvider = "other_provider"
	CauseBodyChanged   = "body_changed"
)

// diagnosisBudget bounds the bytes that one diagnosis hashes while it tries explanations.
const diagnosisBudget = 256 << 20

// inquiry is one diagnosis in progress.
type inquiry struct {
	DiagnoseOptions
	source *Verifier
	req    *webhook.Request
	at     time.Time
	reason Reason
	budget int64
}

// Diagnose explains why req, which arrived at the given time, does not verify.
// It is slow next to Verify: call it when someone looks.
func (v *Verifier) Diagnose(req *webhook.Request, at time.Time, o DiagnoseOptions) Diagnosis {
	verdict := v.Reverify(req, at, o.Key, o.CredentialHash)
	switch verdict.Outcome {
	case Event, Handshake:
		return Diagnosis{CauseValid, "The request verifies under the current configuration."}
	case Ping:
		return diagnosisf(CauseMissing,
			"This is the unsigned connection check of %s. It is answered with 200 and is not stored.", v.name)
	case Rejected:
	}
	q := &inquiry{DiagnoseOptions: o, source: v, req: req, at: at, reason: verdict.Reason, budget: diagnosisBudget}
	// Explanations that can be proved come before those that are only likely.
	for _, explain := range []func() Diagnosis{
		q.clock, q.whitespace, q.otherURL, q.changedBody, q.otherSource, q.subscription, q.otherProvider,
	} {
		if found := explain(); found.Cause != "" {
			return found
		}
	}
	return q.unexplained()
}

func diagnosisf(cause, format string, args ...any) Diagnosis {
	return Diagnosis{cause, fmt.Sprintf(format, args...)}
}

// spend reports whether the budget still allows work over that many bytes.
func (q *inquiry) spend(bytes int64) bool {
	q.budget -= bytes
	return q.budget >= 0
}

// passes reports whether v would find req authentic, at any time.
func (q *inquiry) passes(v *Verifier, req *webhook.Request) bool {
	if !v.Signed() || !q.spend(int64(len(req.Body)+len(req.Query))*int64(len(v.keys))) {
		return false
	}
	verdict := v.Reverify(req, q.at, q.Key, q.CredentialHash)
	return verdict.Outcome == Event || verdict.Outcome == Handshake || verdict.Reason == TimestampStale
}

func (q *inquiry) clock() Diagnosis {
	if q.reason != TimestampStale {
		return Diagnosis{}
	}
	v := q.source
	signedAt := v.authenticate(q.req).signedAt
	if stamp := v.scheme.bodyTimestamp; stamp != nil {
		var ok bool
		if signedAt, ok = v.scheme.timeFormat.parse(stamp.find(q.req)); !ok {
			return diagnosisf(CauseMalformed, "The signature is right, but the body has no readable %s, "+
				"which %s always sends.", stamp[0].path, v.name)
		}
	}
	age := q.at.Sub(signedAt)
	direction, remedy := "before", "tolerance"
	if age < 0 {
		direction = "after"
	}
	if v.oneTimeTokens {
		remedy = "dedupe_window (and tolerance, if it is set)"
	}
	return diagnosisf(CauseClock,
		"The signature is right, but its timestamp is %s (%d s) %s the request arrived, and at most %s is allowed. "+
			"Check this machine's clock. If the clock is right, the request was held up or replayed; "+
			"a longer %s would accept it.",
		age.Abs().Round(time.Second), age.Abs().Round(time.Second)/time.Second, direction, v.window(age), remedy)
}

// withSecrets returns the source with other secrets, leaving out those of the wrong form.
func (v *Verifier) withSecrets(secrets ...string) *Verifier {
	other := *v
	other.keys = nil
	for _, secret := range secrets {
		if k, err := v.newKey(secret); err == nil {
			other.keys = append(other.keys, k)
		}
	}
	return &other
}

func (q *inquiry) whitespace() Diagnosis {
	for i, k := range q.source.keys {
		which := "The secret"
		if len(q.source.keys) > 1 {
			which = fmt.Sprintf("Secret number %d", i+1)
		}
		clean := strings.TrimFunc(k.secret, isInvisible)
		if clean != k.secret && q.passes(q.source.withSecrets(clean), q.req) {
			return diagnosisf(CauseWhitespace,
				"%s has stray whitespace at its start or end, and matches without it. Remove that whitespace.", which)
		}
		if q.passes(q.source.withSecrets(clean+"\n", clean+"\r\n", clean+" ", " "+clean), q.req) {
			return diagnosisf(CauseWhitespace,
				"%s matches, but the sender's copy of it has stray whitespace at its start or end. "+
					"Enter it at the provider again, without that whitespace.", which)
		}
	}
	return Diagnosis{}
}

func (q *inquiry) otherSource() Diagnosis {
	for _, name := range slices.Sorted(maps.Keys(q.Others)) {
		other := q.Others[name]
		if other == q.source {
			continue
		}
		var secrets []string
		for _, k := range other.keys {
			secrets = append(secrets, k.secret)
		}
		if q.passes(q.source.withSecrets(secrets...), q.req) {
			return diagnosisf(CauseOtherSource, "The request matches the secret of source %q. "+
				"Either the provider was given the wrong source's URL, or the two secrets were swapped.", name)
		}
		if q.passes(other, q.req) {
			return diagnosisf(CauseOtherSource,
				"The request looks like one from provider %q and matches the secret of source %q. "+
					"Give the provider that source's URL.", other.name, name)
		}
	}
	return Diagnosis{}
}

func (q *inquiry) subscription() Diagnosis {
	switch v := q.source; {
	case !v.isSubscription(q.req):
		return Diagnosis{}
	case v.verifyToken == nil:
		return Diagnosis{CauseMissing, "Meta checks a new URL with a GET, and this source has no verify_token. " +
			"Set it to the verify token entered at Meta."}
	case q.reason == SignatureMismatch:
		return Diagnosis{CauseMismatch, "The hub.verify_token of this handshake is not the source's verify_token. " +
			"Enter the same text in both places."}
	}
	return Diagnosis{string(q.reason), "A GET must be Meta's handshake, " +
		"with hub.mode=subscribe and hub.verify_token in the query, and this one is not."}
}

func (q *inquiry) otherProvider() Diagnosis {
	// A signature in the source's own format means that the fault lies with the secret.
	if q.reason == SignatureMismatch || q.source.resemblance(q.req) > 0 {
		return Diagnosis{}
	}
	var best []string
	most := 0
	for _, p := range catalog() {
		switch score := p.resemblance(q.req); {
		case score > most:
			best, most = []string{strconv.Quote(p.name)}, score
		case score == most && len(best) > 0:
			best = append(best, strconv.Quote(p.name))
		}
	}
	if len(best) == 0 {
		return Diagnosis{}
	}
	return diagnosisf(CauseOtherProvider,
		"The request looks like one from provider %s, but this source's provider is %q, whose %s is missing "+
			"or malformed. Change the provider, or give the sender another source's URL.", strings.Join(best, " or "),
		q.source.name, q.source.proofPlace())
}

// resemblance is 0 unless req has the provider's signature or credential. The
// header for the event type, there or not, ranks providers that share a scheme.
func (p *profile) resemblance(req *webhook.Request) int {
	marked := p.credential != nil && p.credential.kind == plain && req.Headers.Get(p.credential.header) != ""
	if s := p.scheme; s != nil && !marked {
		signatures := s.read(req, "").signatures
		public := s.publicPrefix != "" && strings.Contains(signatures, s.publicPrefix)
		marked = public || signatures != "" && strings.Contains(signatures, s.prefix) ||
			s.itemized && jsonValue(req.Body, adyenItems).IsArray()
	}
	switch {
	case !marked:
		return 0
	case p.eventType.header() == "":
		return 2
	case p.eventType.find(req) == "":
		return 1
	}
	return 3
}
