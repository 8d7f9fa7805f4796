package jetstream

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go/jetstream"

	"holdfast/internal/finding"
	"holdfast/scheduler/transport"
	"holdfast/scheduler/transport/broker"
)

func (p *publisher) Inspect(ctx context.Context) ([]finding.Finding, error) {
	// A request that the user may not make gets no answer, and ends the session.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(p.session.Context(), cancel)()

	var stream jetstream.Stream
	name, err := p.js.StreamNameBySubject(ctx, p.subject)
	if err == nil {
		stream, err = p.js.Stream(ctx, name)
	}
	switch {
	case errors.Is(err, jetstream.ErrStreamNotFound):
		return nil, broker.Fail(transport.Unavailable, "no stream holds the subject")
	case err != nil:
		return []finding.Finding{
			finding.Unknown.Saying("the server did not show the stream's settings to this user").
				Advise("Check with `nats stream info` that it has file storage, and discards new messages when full."),
		}, nil
	case stream.CachedInfo().Config.NoAck:
		return nil, broker.Fail(transport.Unavailable, "the stream has no_ack set, so it confirms nothing")
	}
	return risksOf(stream.CachedInfo()), nil
}

func risksOf(stream *jetstream.StreamInfo) (risks []finding.Finding) {
	c := &stream.Config
	if c.Storage == jetstream.MemoryStorage {
		risks = append(risks, finding.Warn.Saying(
			"the stream is in memory, so a restart of its servers empties it").
			Advise("Make it anew with file storage."))
	}
	if c.Retention == jetstream.InterestPolicy && stream.State.Consumers == 0 {
		risks = append(risks, finding.Warn.Saying(
			"the stream has interest retention and no consumer, so it confirms each message and drops it").
			Advise("Create its consumer before events arrive."))
	}
	if c.Discard == jetstream.DiscardOld && (c.MaxMsgs > 0 || c.MaxBytes > 0) ||
		c.MaxMsgsPerSubject > 0 && !c.DiscardNewPerSubject {
		risks = append(risks, finding.Warn.Saying(
			"when the stream is full it drops its oldest messages, read or not").
			Advise("Set its discard to new (and discard_new_per_subject, for a limit on each subject), "+
				"so that Holdfast keeps what does not fit."))
	}
	return risks
}
