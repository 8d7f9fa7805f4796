// Package config reads and validates the configuration file. A Config is
// complete, with defaults applied and secrets resolved, and is never changed.
package config

import (
	"crypto/tls"
	"net/netip"
	"reflect"
	"time"

	"holdfast/internal/provider"
	"holdfast/internal/route"
	"holdfast/internal/webhook"
)

// AlertSource is the built-in source under which Holdfast's own alerts enter the log.
const AlertSource = "holdfast"

// Config is one configuration file.
type Config struct {
	File           string            // absolute; "" when running without one
	SecretFiles    []string          // every file that a secret or key was read from; File too, if it holds one
	Certificates   []CertificateFile // whose keys were read too
	DataDir        string            // absolute
	Listen         string
	PublicURL      string // no trailing slash; may end in a path prefix
	TrustedProxies []netip.Prefix
	TLS            ListenerTLS
	Admin          Admin
	Log            Log
	Storage        Storage
	Alerts         Alerts
	Sources        map[string]*Source // always holds AlertSource
	Destinations   map[string]*Destination
	Connections    map[string]*Connection
	Past           Past `json:"-"` // not from the file
}

// ListenerTLS holds at most one way to serve TLS.
type ListenerTLS struct {
	Certificate *tls.Certificate
	ACME        *ACME
}

// ACME asks a certificate authority for certificates.
type ACME struct {
	Domains      []string
	Email        string
	DirectoryURL string
	ClientTLS    *tls.Config // for reaching the directory; nil uses the system's roots
}

// Admin is the listener for the console, the API and metrics.
type Admin struct {
	Listen string
	Token  string // "" means the one generated into the data folder
	TLS    ListenerTLS
}

// Log shapes the structured log.
type Log struct {
	Level  string // debug, info, warn or error
	Format string // text or json
}

// Storage bounds the data folder. Sizes are in bytes.
type Storage struct {
	Retention  time.Duration
	MaxSize    int64 // 0 leaves only the reserve
	Reserve    int64 // free space to leave on the disk; 0 picks one from the disk's size
	Quarantine int64 // of rejected requests, for each source
}

// Alerts tunes Holdfast's own events.
type Alerts struct {
	BacklogAge time.Duration
	Heartbeat  time.Duration // 0 sends none
}

// Source is one way in.
type Source struct {
	Name         string
	Provider     string
	Verifier     *provider.Verifier // provider "none" for AlertSource
	Secrets      []string           // in the order that provider.Verdict.Secret counts
	Path         string             // "" for AlertSource and pull sources, which have no URL
	MaxBody      int64
	DedupeWindow time.Duration
	ExpectEvery  time.Duration
	AllowFrom    []netip.Prefix   // empty allows everyone
	Response     *provider.Answer // replaces the answer to events, never to handshakes
	Pull         *Pull
	Connections  []*Connection // sorted by name
}

// Pull is the upstream that a source drains: another Holdfast, or a JetStream consumer.
type Pull struct {
	Server
	Token    string
	Consumer string // the durable consumer's name, for nats:// URLs
}

// Sign is a way to sign deliveries.
type Sign string

// The ways to sign.
const (
	SignProvider         Sign = "provider"
	SignStandardWebhooks Sign = "standard-webhooks"
	SignNone             Sign = "none"
)

// Destination is one way out. It has what all kinds of destination share.
type Destination struct {
	Name string
	Traits
	Settings Settings // the kind's own
	ChosenBy string   // the key that decides the kind: "url", or Kind.ChosenBy
	URL      Endpoint // where it leads; zero if Holdfast goes nowhere to deliver

	Timeout        time.Duration // of an attempt; the lease, when OnDemand
	Concurrency    int
	Rate           float64 // attempts a second; 0 is unlimited
	Breaker        bool
	Sign           Sign
	Secret         string
	Headers        webhook.Headers
	ForwardHeaders []string
	Retry          Retry
}

// SameTransport reports whether the transport that was opened for old can serve d.
func (d *Destination) SameTransport(old *Destination) bool { return reflect.DeepEqual(d, old) }

// Strategy is a way to space retries.
type Strategy string

// The strategies.
const (
	StrategySchedule     Strategy = "schedule"
	StrategyExponential  Strategy = "exponential"
	StrategyDecorrelated Strategy = "decorrelated"
)

// Retry is a destination's retry policy.
type Retry struct {
	Strategy    Strategy
	Schedule    []time.Duration // the last repeats
	Base        time.Duration
	MaxDelay    time.Duration
	MaxAge      time.Duration
	MaxAttempts int   // 0 is unlimited
	RetryOn     []int // HTTP statuses to retry beyond the usual ones
}

// Connection joins a source to a destination.
type Connection struct {
	Name        string
	Source      string
	Destination string
	Rule        *route.Rule // never nil
}
