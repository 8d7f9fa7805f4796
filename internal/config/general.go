package config

import (
	"slices"
	"time"
)

const (
	defaultQuarantine = 16 << 20
	// Under this, the store's working files alone can take the folder well past max_size.
	smallestMaxSize = 16 << 20
)

func (l *loader) dataDir(f *fileSchema) {
	l.config.DataDir = l.path(f.DataDir.place, f.DataDir.Or("holdfast-data"))
}

func (l *loader) ingestListener(f *fileSchema) {
	l.config.Listen = l.listen(f.Listen, "", "8080")
	l.config.PublicURL = l.publicURL(f.PublicURL)
	l.config.TLS = l.listenerTLS(&f.TLS)
}

func (l *loader) admin(f *adminSchema) {
	l.config.Admin = Admin{
		Listen: l.listen(f.Listen, "127.0.0.1", "8081"),
		Token:  l.token(f.Token),
		TLS:    l.listenerTLS(&f.TLS),
	}
	l.tokenOwners[l.config.Admin.Token] = f.Token.key
}

func (l *loader) general(f *fileSchema) {
	c := l.config
	if listenersClash(c.Listen, c.Admin.Listen) {
		at := f.Listen.place
		if f.Admin.Listen.present {
			at = f.Admin.Listen.place
		}
		l.fail(at, "listen (%s) and admin.listen (%s) need different ports", printable(c.Listen),
			printable(c.Admin.Listen))
	}
	c.TrustedProxies = l.networks(f.TrustedProxies)
	c.Log = Log{
		Level:  l.oneOf(f.Log.Level, "info", "debug", "info", "warn", "error"),
		Format: l.oneOf(f.Log.Format, "text", "text", "json"),
	}
	c.Storage = Storage{
		Retention:  positive(l, f.Storage.Retention, 30*day),
		MaxSize:    int64(f.Storage.MaxSize.value),
		Reserve:    int64(positive(l, f.Storage.Reserve, 0)),
		Quarantine: int64(positive(l, f.Storage.Quarantine, defaultQuarantine)),
	}
	if c.Storage.MaxSize != 0 && c.Storage.MaxSize < smallestMaxSize {
		l.fail(f.Storage.MaxSize.place, `must be at least 16MiB; write it with its unit, as in "10GB"`)
	}
	c.Alerts = Alerts{
		BacklogAge: positive(l, f.Alerts.BacklogAge, 15*time.Minute),
		Heartbeat:  f.Alerts.Heartbeat.value,
	}
}

// NeedsRestart names the settings that differ in next and that a reload cannot apply.
func (c *Config) NeedsRestart(next *Config) []string {
	var keys []string
	note := func(key string, changed bool) {
		if changed {
			keys = append(keys, key)
		}
	}
	noteTLS := func(table string, was, now ListenerTLS) {
		if was.ACME != nil || now.ACME != nil {
			note(table+".acme", !sameACME(was.ACME, now.ACME))
		} else {
			note(table, was.Enabled() != now.Enabled())
		}
	}
	note("data_dir", c.DataDir != next.DataDir)
	note("listen", c.Listen != next.Listen)
	noteTLS("tls", c.TLS, next.TLS)
	note("admin.listen", c.Admin.Listen != next.Admin.Listen)
	noteTLS("admin.tls", c.Admin.TLS, next.Admin.TLS)
	note("log.format", c.Log.Format != next.Log.Format)
	return keys
}

func sameACME(a, b *ACME) bool {
	if a == nil || b == nil || (a.ClientTLS == nil) != (b.ClientTLS == nil) {
		return false
	}
	return slices.Equal(a.Domains, b.Domains) && a.Email == b.Email && a.DirectoryURL == b.DirectoryURL &&
		(a.ClientTLS == nil || a.ClientTLS.RootCAs.Equal(b.ClientTLS.RootCAs))
}
