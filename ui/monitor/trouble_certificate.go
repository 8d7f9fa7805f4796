package monitor

import (
	"time"

	"holdfast/internal/config"
	"holdfast/internal/phrase"
	"holdfast/internal/wire"
)

var (
	certificateExpiring = define(kind{"certificate.expiring", wire.Warning,
		"The certificate of NAME is no longer near its end.", 0})
	certificateExpired = define(kind{"certificate.expired", wire.Critical,
		"The certificate of NAME is valid again.", 0})
	certificateFailed = define(kind{"certificate.failed", wire.Warning,
		"The certificate of NAME is in order again.", operatorGrace})
	certificateReplaced = define(kind{"certificate.replaced", wire.Warning,
		"The certificate of NAME is the one in its file again.", operatorGrace})
)

const acmeAdvice = " The authority must reach this Holdfast on the domain's port 443, " +
	"and Holdfast must reach the authority."

func (j *judgement) judgeCertificate(c *wire.Certificate) {
	of := "The certificate under [" + c.Name + "] "
	if c.ACME {
		of = "The certificate of " + c.Name + " "
	}
	add := func(k *kind, since time.Time, state, more string) *trouble {
		headline := of + state
		t := wire.Trouble{Title: headline, Text: headline + more, Since: since, Fix: []string{"reload"}}
		if c.ACME {
			t.Look, t.Fix = doctor(), nil
		}
		return j.add(k, c.Name, t)
	}
	if c.ACME && c.NotAfter.IsZero() {
		if c.Error == "" {
			add(certificateFailed, time.Time{}, "has not been obtained yet",
				", so no sender can connect. It is being ordered.")
		} else {
			add(certificateFailed, time.Time{}, "could not be obtained",
				", so no sender can connect: "+c.Error+"."+acmeAdvice).Severity = wire.Critical
		}
		return
	}

	lifetime, advice := c.NotAfter.Sub(c.NotBefore), " Renew it, then reload."
	switch {
	case c.ACME:
		advice = " It failed to renew." + acmeAdvice
	case c.Replaced:
		advice = " Its file holds another, which a reload takes up."
	}
	notice := c.NotAfter.Add(-config.ExpiryNotice(lifetime))
	renewal := c.NotAfter.Add(-renewalOverdue(lifetime))
	switch end := " on " + phrase.Moment(c.NotAfter) + "." + advice; {
	case j.lasted(c.NotAfter, 0):
		add(certificateExpired, c.NotAfter, "has expired", ". It ended"+end)
	case !j.lasted(c.NotBefore, 0):
		add(certificateExpired, time.Time{}, "is not valid yet",
			". It begins on "+phrase.Moment(c.NotBefore)+". Check this machine's clock.")
	case j.lasted(notice, 0):
		add(certificateExpiring, notice, "expires soon", ","+end)
	case c.Replaced:
		add(certificateReplaced, time.Time{}, "was replaced, but not reloaded",
			". The one in use expires on "+phrase.Moment(c.NotAfter)+".")
	}
	switch {
	case c.Error != "":
		add(certificateFailed, time.Time{}, "no longer loads",
			", so a reload or a restart would fail: "+c.Error+".")
	case c.ACME && j.lasted(renewal, 0):
		add(certificateFailed, renewal, "failed to renew",
			", and is valid until "+phrase.Moment(c.NotAfter)+"."+acmeAdvice)
	}
}

// renewalOverdue is how long before its end an ACME certificate should have been replaced. autocert reports
// no failure. It begins with a third of the lifetime or 30 days left, up to an hour or a tenth of that late,
// and retries within an hour.
func renewalOverdue(lifetime time.Duration) time.Duration {
	begins := min(lifetime/3, 30*24*time.Hour)
	return begins - min(begins/5, 3*time.Hour)
}
