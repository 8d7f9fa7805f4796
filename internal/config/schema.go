package config

import "time"

// The structs here are the file as written. bind fills them by their tags, and
// a test holds config.example.toml and the reference page to the same tags.

type fileSchema struct {
	place
	DataDir        setting[string]               `toml:"data_dir"`
	Listen         setting[address]              `toml:"listen"`
	PublicURL      setting[string]               `toml:"public_url"`
	TrustedProxies setting[[]string]             `toml:"trusted_proxies"`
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
	CertFile      setting[string]   `toml:"cert_file"`
	KeyFile       setting[string]   `toml:"key_file"`
	ACME          setting[bool]     `toml:"acme"`
	ACMEEmail     setting[string]   `toml:"acme_email"`
	ACMEDirectory setting[string]   `toml:"acme_directory"`
	ACMECAFile    setting[string]   `toml:"acme_ca_file"`
	ACMEDomains   setting[[]string] `toml:"acme_domains"`
}

type adminSchema struct {
	place
	Listen setting[address] `toml:"listen"`
	Token  setting[string]  `toml:"token"`
	TLS    tlsSchema        `toml:"tls"`
}

type logSchema struct {
	place
	Level  setting[string] `toml:"level"`
	Format setting[string] `toml:"format"`
}

type storageSchema struct {
	place
	Retention  setting[time.Duration] `toml:"retention"`
	MaxSize    setting[size]          `toml:"max_size"`
	Reserve    setting[size]          `toml:"reserve"`
	Quarantine setting[size]          `toml:"quarantine"`
}

type alertsSchema struct {
	place
	BacklogAge setting[time.Duration] `toml:"backlog_age"`
	Heartbeat  setting[time.Duration] `toml:"heartbeat"`
}

type sourceSchema struct {
	place
	Provider        setting[string]        `toml:"provider"`
	Secret          setting[[]string]      `toml:"secret"`
	Path            setting[string]        `toml:"path"`
	MaxBody         setting[size]          `toml:"max_body"`
	DedupeWindow    setting[time.Duration] `toml:"dedupe_window"`
	DedupeIgnore    setting[[]string]      `toml:"dedupe_ignore"`
	ExpectEvery     setting[time.Duration] `toml:"expect_every"`
	Tolerance       setting[time.Duration] `toml:"tolerance"`
	EventID         setting[string]        `toml:"event_id"`
	EventType       setting[string]        `toml:"event_type"`
	AllowFrom       setting[[]string]      `toml:"allow_from"`
	VerifyToken     setting[string]        `toml:"verify_token"`
	Header          setting[string]        `toml:"header"`
	Query           setting[string]        `toml:"query"`
	Algorithm       setting[string]        `toml:"algorithm"`
	Encoding        setting[string]        `toml:"encoding"`
	Prefix          setting[string]        `toml:"prefix"`
	Template        setting[string]        `toml:"template"`
	TimestampHeader setting[string]        `toml:"timestamp_header"`
	Response        responseSchema         `toml:"response"`
	Pull            pullSchema             `toml:"pull"`
}

type responseSchema struct {
	place
	Status      setting[int]    `toml:"status"`
	ContentType setting[string] `toml:"content_type"`
	Body        setting[string] `toml:"body"`
}

// dialSchema is what pull sources and destinations share: how to reach a server.
type dialSchema struct {
	URL      setting[string] `toml:"url"`
	TLS      setting[bool]   `toml:"tls"`
	CAFile   setting[string] `toml:"ca_file"`
	CertFile setting[string] `toml:"cert_file"`
	KeyFile  setting[string] `toml:"key_file"`
	Proxy    setting[string] `toml:"proxy"`
}

type pullSchema struct {
	place
	dialSchema
	Token     setting[string] `toml:"token"`
	Consumer  setting[string] `toml:"consumer"`
	AllowHTTP setting[bool]   `toml:"allow_http"`
}

type destinationSchema struct {
	place
	dialSchema
	Pull           setting[bool]               `toml:"pull"`
	Token          setting[string]             `toml:"token"`
	Timeout        setting[time.Duration]      `toml:"timeout"`
	Concurrency    setting[int]                `toml:"concurrency"`
	Rate           setting[float64]            `toml:"rate"`
	Breaker        setting[bool]               `toml:"breaker"`
	Sign           setting[string]             `toml:"sign"`
	Secret         setting[string]             `toml:"secret"`
	SignURL        setting[string]             `toml:"sign_url"`
	Headers        map[string]*setting[string] `toml:"headers"`
	ForwardHeaders setting[[]string]           `toml:"forward_headers"`
	SASL           setting[string]             `toml:"sasl"`
	Retry          retrySchema                 `toml:"retry"`
}

type retrySchema struct {
	place
	Strategy    setting[string]          `toml:"strategy"`
	Schedule    setting[[]time.Duration] `toml:"schedule"`
	Base        setting[time.Duration]   `toml:"base"`
	MaxDelay    setting[time.Duration]   `toml:"max_delay"`
	MaxAge      setting[time.Duration]   `toml:"max_age"`
	MaxAttempts setting[int]             `toml:"max_attempts"`
	RetryOn     setting[[]int]           `toml:"retry_on"`
}

type connectionSchema struct {
	place
	Source      setting[string]        `toml:"source"`
	Destination setting[string]        `toml:"destination"`
	Events      setting[[]string]      `toml:"events"`
	Filter      setting[string]        `toml:"filter"`
	Transform   setting[string]        `toml:"transform"`
	OrderBy     setting[string]        `toml:"order_by"`
	JQMaxBody   setting[size]          `toml:"jq_max_body"`
	JQTimeout   setting[time.Duration] `toml:"jq_timeout"`
}
