package wire

import (
	"slices"
	"time"
)

// The types of alert, which are also the types of their events.
const (
	SourceSilent      = "source.silent"
	SourceRejecting   = "source.rejecting"
	DestinationDown   = "destination.down"
	DeliveryDead      = "delivery.dead"
	BacklogOld        = "backlog.old"
	DiskLow           = "disk.low"
	IngestUnavailable = "ingest.unavailable"
	StorageDamaged    = "storage.damaged"
)

// Alert is trouble that has not been resolved.
type Alert struct {
	Type    string    `json:"type"`
	Subject string    `json:"subject"`
	Text    string    `json:"text"`
	Since   time.Time `json:"since"`
}

// Alerted reports whether there is an alert of a type about a subject.
func (s *Status) Alerted(alertType, subject string) bool {
	return slices.ContainsFunc(s.Alerts, func(a Alert) bool { return a.Type == alertType && a.Subject == subject })
}
