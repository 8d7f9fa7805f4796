package scheduler

import (
	"net/http"
	"slices"
	"strings"
	"sync"

	"holdfast/internal/config"
	"holdfast/internal/event"
	"holdfast/internal/mask"
	"holdfast/internal/provider"
)

// signer signs one source's requests for one destination. It knows secrets by their fingerprints.
type signer struct {
	*provider.Signer
	echoes  *mask.Echoes   // finds the secrets of both in the destination's answers
	secrets map[string]int // their indexes
	// choices are the secrets among which the destination's must be found by trying, as during a rotation.
	choices []string

	mu       sync.Mutex
	accepted map[string]string // by the secret that verified a request, the one that the destination last took
}

// signer returns the signer for a source's requests.
func (p *plan) signer(source *config.Source) (*signer, error) {
	if known, ok := p.signers.Load(source.Name); ok {
		return known.(*signer), nil
	}
	made, err := p.SignerFor(source)
	if err != nil {
		return nil, err
	}
	s := &signer{Signer: made, secrets: map[string]int{}, accepted: map[string]string{}}
	s.echoes = mask.EchoesOf(p.Destination, source)
	choices := made.Choices()
	for i, secret := range source.Secrets {
		fingerprint := provider.Fingerprint(p.hashKey, secret)
		s.secrets[fingerprint] = i
		if p.HTTP && slices.Contains(choices, i) { // only a status can refuse a signature
			s.choices = append(s.choices, fingerprint)
		}
	}
	known, _ := p.signers.LoadOrStore(source.Name, s)
	return known.(*signer), nil
}

func (s *signer) hasChoice(d *event.Delivery, r *event.Request) bool {
	return len(s.choices) > 0 && r.Secret != "" && !d.Transformed
}

// left returns the choices that are not among the refused.
func (s *signer) left(refused string) []string {
	return slices.DeleteFunc(slices.Clone(s.choices), func(c string) bool { return strings.Contains(refused, c) })
}

// choose returns the secret for d's next attempt.
func (s *signer) choose(d *event.Delivery, r *event.Request) string {
	if !s.hasChoice(d, r) {
		return r.Secret
	}
	left := s.left(d.Budget.Refused)
	if len(left) == 0 { // a reload has taken the rest away
		left = s.choices
	}
	s.mu.Lock()
	likely, known := s.accepted[r.Secret]
	s.mu.Unlock()
	if !known {
		likely = r.Secret
	}
	i := max(slices.Index(left, likely), 0)
	// A handler that lets its SDK's exception escape answers a wrong signature with 500.
	if d.Last.Status == http.StatusInternalServerError {
		i += d.Last.Number
	}
	return left[i%len(left)]
}

// learn notes what the destination made of a secret. A refusal is not final while another is left to try.
func (s *signer) learn(a *attempt, r *event.Request, secret string) {
	switch v := &a.verdict; {
	case !s.hasChoice(&a.before.Delivery, r):
	case v.delivered:
		s.mu.Lock()
		defer s.mu.Unlock()
		s.accepted[r.Secret] = secret
	case mayRefuseSignature(a.record.Status):
		if refused := a.before.Budget.Refused + secret + " "; len(s.left(refused)) > 0 {
			a.refused, v.otherSecret, v.health = refused, true, healthUnknown
		}
	}
}

// mayRefuseSignature is true of each 4xx but those that name another reason.
// Handlers use 400, 401, 403, 404, 422 and more.
func mayRefuseSignature(status int) bool {
	switch status {
	case http.StatusMethodNotAllowed, http.StatusRequestTimeout, http.StatusConflict, http.StatusRequestEntityTooLarge,
		http.StatusUnsupportedMediaType, http.StatusTooEarly, http.StatusTooManyRequests:
		return false
	}
	return status/100 == 4
}
