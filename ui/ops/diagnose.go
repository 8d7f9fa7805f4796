package ops

import (
	"holdfast/ingest"
	"holdfast/internal/config"
	"holdfast/internal/event"
	"holdfast/internal/lineage"
	"holdfast/internal/provider"
	"holdfast/internal/wire"
)

// diagnose says why a request was rejected, under the configuration in force.
func (s *Service) diagnose(r *event.Request) wire.Finding {
	cfg := s.o.Config()
	source := lineage.Source(cfg, r)
	switch {
	case r.Reason == string(ingest.SenderNotAllowed):
		return wire.Finding{Code: r.Reason, Text: "It came from " + r.Sender +
			", which the source's allow_from did not list. If that is your proxy, add it to trusted_proxies."}
	case r.Reason == string(ingest.LengthRequired):
		return wire.Finding{Code: r.Reason,
			Text: "Bytes followed a head that had neither Content-Length nor Transfer-Encoding: chunked, " +
				"so the body had no known end and was not kept. The sender has to give one of them."}
	case r.Reason == string(ingest.Malformed):
		return wire.Finding{Code: r.Reason,
			Text: "It was not well-formed HTTP/1: look for a missing Host, a stray space or control character, " +
				"or a bad or repeated Content-Length. Its body and its malformed lines were not kept."}
	case r.BodyDropped:
		return wire.Finding{Code: r.Reason, Text: "Its body was not kept, so it cannot be verified again."}
	case source == nil:
		return wire.Finding{Code: r.Reason, Text: "Its source is no longer in the configuration."}
	}
	options := provider.DiagnoseOptions{
		Others: OtherVerifiers(cfg, source.Name), Key: s.o.Store.HashKey(), CredentialHash: r.Credential,
	}
	verifier := source.Verifier
	if r.PublicURL != "" {
		verifier = verifier.At(r.PublicURL)
	}
	d := verifier.Diagnose(&r.Request, r.ArrivedAt(), options)
	return wire.Finding{Code: d.Cause, Text: d.Text}
}

// OtherVerifiers returns those of every signed source but one. A request that one of them passes went to the wrong URL.
func OtherVerifiers(cfg *config.Config, but string) map[string]*provider.Verifier {
	others := map[string]*provider.Verifier{}
	for name, source := range cfg.Sources {
		if name != but && source.Verifier.Signed() {
			others[name] = source.Verifier
		}
	}
	return others
}
