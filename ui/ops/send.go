package ops

import (
	"context"
	"crypto/tls"
	"strings"
	"time"

	"github.com/valyala/fasthttp"

	"holdfast/internal/api"
)

const sendTimeout = 10 * time.Second

// SendTest posts a signed sample event to a source, through the ingest listener. It is delivered like any other.
func (s *Service) SendTest(_ context.Context, name string) (api.Sent, error) {
	c := s.o.Config()
	source := c.Sources[name]
	if source == nil {
		return api.Sent{}, unknown(api.CodeNotFound, "source", name, c.Sources)
	}
	if source.Path == "" {
		return api.Sent{}, api.Errorf(api.CodeConflict, "the source %s has no URL to send to", name)
	}
	sample, err := source.Verifier.Sample(source.Path, nil, "", s.o.Clock.Now())
	if err != nil {
		return api.Sent{}, api.Errorf(api.CodeConflict, "cannot make a test event for %s: %v", name, err)
	}
	var request fasthttp.Request
	var response fasthttp.Response
	request.Header.DisableNormalizing()
	request.Header.SetMethod(sample.Method)
	request.SetRequestURI(s.o.IngestURL + sample.Target())
	request.SetConnectionClose()
	for _, h := range sample.Headers {
		request.Header.Add(h.Name, h.Value)
	}
	request.SetBodyRaw(sample.Body)
	// The peer is this very process, whose certificate names its public host and not this address.
	client := fasthttp.HostClient{
		Addr: string(request.URI().Host()), IsTLS: strings.HasPrefix(s.o.IngestURL, "https:"), TLSConfig: &tls.Config{InsecureSkipVerify: true},
		DialDualStack: true, DisablePathNormalizing: true, WriteTimeout: sendTimeout,
	}
	if acme := c.TLS.ACME; acme != nil {
		client.TLSConfig.ServerName = acme.Domains[0]
	}
	if err := client.DoTimeout(&request, &response, sendTimeout); err != nil {
		return api.Sent{}, api.Errorf(api.CodeUnavailable, "the ingest listener at %s did not answer: %v", s.o.IngestURL, err)
	}
	sent := api.Sent{Status: response.StatusCode(), RequestID: string(response.Header.Peek("Holdfast-Request-Id"))}
	return sent, s.jobs.Record(api.Action{Action: "send", Subject: name})
}
