package config

import "time"

// The structs here are the file as written. bind fills them by their tags, and
// a test holds config.example.toml and the reference page to the same tags.

type fileSchema struct {
	place
	DataDir        Setting[string]               `toml:"data_dir"`
	Listen         Setting[address]              `toml:"listen"`
	PublicURL      Setting[string]               `toml:"public_url"`
	TrustedProxies Setting[[]string]             `toml:"trusted_proxies"`
	TLS            tlsSchema                     `toml:"tls"`
	Admin          adminSchema                   `toml:"admin"`
	Log            logSchema                     `toml:"log"`
	Storage        storageSchema                 `toml:"storage"`
	Alerts         alertsSchema                  `toml:"alerts"`
	Sources        map[string]*sourceSchema      `toml:"sources"`
	Destinations   map[string]*destinationSchema `toml:"destinations"`
	Connections    map[string]*connectionSchema  `toml:"connections"`
}

type tlsSchema struct {
	place
	CertFile      Setting[string]   `toml:"cert_file"`
	KeyFile       Setting[string]   `toml:"key_file"`
	ACME          Setting[bool]     `toml:"acme"`
	ACMEEmail     Setting[string]   `toml:"acme_email"`
	ACMEDirectory Setting[string]   `toml:"acme_directory"`
	ACMECAFile    Setting[string]   `toml:"acme_ca_file"`
	ACMEDomains   Setting[[]string] `toml:"acme_domains"`
}

type adminSchema struct {
	place
	Listen Setting[address] `toml:"listen"`
	Token  Setting[string]  `toml:"token"`
	TLS    tlsSchema        `toml:"tls"`
}

type logSchema struct {
	place
	Level  Setting[string] `toml:"level"`
	Format Setting[string] `toml:"format"`
}

type storageSchema struct {
	place
	Retention  Setting[time.Duration] `toml:"retention"`
	MaxSize    Setting[size]          `toml:"max_size"`
	Reserve    Setting[size]          `toml:"reserve"`
	Quarantine Setting[size]          `toml:"quarantine"`
}

type alertsSchema struct {
	place
	BacklogAge Setting[time.Duration] `toml:"backlog_age"`
	Heartbeat  Setting[time.Duration] `toml:"heartbeat"`
}

type sourceSchema struct {
	place
	Provider        Setting[string]        `toml:"provider"`
	Secret          Setting[[]string]      `toml:"secret"`
	Path            Setting[string]        `toml:"path"`
	MaxBody         Setting[size]          `toml:"max_body"`
	DedupeWindow    Setting[time.Duration] `toml:"dedupe_window"`
	DedupeIgnore    Setting[[]string]      `toml:"dedupe_ignore"`
	ExpectEvery     Setting[time.Duration] `toml:"expect_every"`
	Tolerance       Setting[time.Duration] `toml:"tolerance"`
	EventID         Setting[string]        `toml:"event_id"`
	EventType       Setting[string]        `toml:"event_type"`
	AllowFrom       Setting[[]string]      `toml:"allow_from"`
	VerifyToken     Setting[string]        `toml:"verify_token"`
	Header          Setting[string]        `toml:"header"`
	Query           Setting[string]        `toml:"query"`
	Algorithm       Setting[string]        `toml:"algorithm"`
	Encoding        Setting[string]        `toml:"encoding"`
	Prefix          Setting[string]        `toml:"prefix"`
	Template        Setting[string]        `toml:"template"`
	TimestampHeader Setting[string]        `toml:"timestamp_header"`
	Response        responseSchema         `toml:"response"`
	Pull            pullSchema             `toml:"pull"`
}

type responseSchema struct {
	place
	Status      Setting[int]    `toml:"status"`
	ContentType Setting[string] `toml:"content_type"`
	Body        Setting[string] `toml:"body"`
}

// serverSchema is what pull sources and destinations share: how to reach a server.
type serverSchema struct {
	URL      Setting[string] `toml:"url"`
	TLS      Setting[bool]   `toml:"tls"`
	CAFile   Setting[string] `toml:"ca_file"`
	CertFile Setting[string] `toml:"cert_file"`
	KeyFile  Setting[string] `toml:"key_file"`
	Proxy    Setting[string] `toml:"proxy"`
}

type pullSchema struct {
	place
	serverSchema
	Token     Setting[string] `toml:"token"`
	Consumer  Setting[string] `toml:"consumer"`
	AllowHTTP Setting[bool]   `toml:"allow_http"`
}

type destinationSchema struct {
	place
	serverSchema
	Timeout        Setting[time.Duration]      `toml:"timeout"`
	Concurrency    Setting[int]                `toml:"concurrency"`
	Rate           Setting[float64]            `toml:"rate"`
	Breaker        Setting[bool]               `toml:"breaker"`
	Sign           Setting[string]             `toml:"sign"`
	Secret         Setting[string]             `toml:"secret"`
	Headers        map[string]*Setting[string] `toml:"headers"`
	ForwardHeaders Setting[[]string]           `toml:"forward_headers"`
	Retry          retrySchema                 `toml:"retry"`

	kinds  []kindKeys       // the keys that belong to a kind
	places map[string]place // of every key, theirs too
}

type retrySchema struct {
	place
	Strategy    Setting[string]          `toml:"strategy"`
	Schedule    Setting[[]time.Duration] `toml:"schedule"`
	Base        Setting[time.Duration]   `toml:"base"`
	MaxDelay    Setting[time.Duration]   `toml:"max_delay"`
	MaxAge      Setting[time.Duration]   `toml:"max_age"`
	MaxAttempts Setting[int]             `toml:"max_attempts"`
	RetryOn     Setting[[]int]           `toml:"retry_on"`
}

type connectionSchema struct {
	place
	Source      Setting[string]        `toml:"source"`
	Destination Setting[string]        `toml:"destination"`
	Events      Setting[[]string]      `toml:"events"`
	Filter      Setting[string]        `toml:"filter"`
	Transform   Setting[string]        `toml:"transform"`
	OrderBy     Setting[string]        `toml:"order_by"`
	JQMaxBody   Setting[size]          `toml:"jq_max_body"`
	JQTimeout   Setting[time.Duration] `toml:"jq_timeout"`
}
