package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"path/filepath"

	"holdfast/internal/config"
	"holdfast/internal/datadir"
	"holdfast/internal/wire"
	"holdfast/ui/api"
)

const defaultDataDir = "holdfast-data"

// findFile returns the configuration file, or "". --data-dir alone names a server that has none.
func (s *session) findFile() (string, error) {
	if s.flag("data-dir") != "" && s.flag("config") == "" {
		return "", nil
	}
	path, _, err := config.Find(s.flag("config"))
	return path, withPermissionHint(err)
}

// requireFile is findFile for commands that cannot do without one.
func (s *session) requireFile() (string, error) {
	path, err := s.findFile()
	if path == "" && err == nil {
		err = errors.New("there is no configuration file: give one with -c FILE, or write one with `holdfast init`")
	}
	return path, err
}

// adminConfig holds only DataDir and Admin, so that it loads in a shell without the service's secrets.
func (s *session) adminConfig() (*config.Config, error) {
	path, err := s.findFile()
	if err != nil {
		return nil, err
	}
	cfg := &config.Config{DataDir: defaultDataDir}
	if path != "" {
		if cfg, err = config.LoadAdmin(path); err != nil {
			if _, inside := errors.AsType[*config.Error](err); inside {
				return nil, fmt.Errorf("%w\nA running server is not affected. "+
					"To reach it despite the file, give --data-dir FOLDER in place of -c", err)
			}
			return nil, withPermissionHint(err)
		}
	}
	cfg.DataDir = cmp.Or(s.flag("data-dir"), cfg.DataDir)
	return cfg, nil
}

// connect finds the server and its token. It does not call it.
func (s *session) connect() error {
	cfg, err := s.adminConfig()
	if err != nil {
		return err
	}
	client := &api.Client{Token: cfg.Admin.Token, TLS: cfg.Admin.TLS.ClientTLS()}
	if served := datadir.Certificate(cfg.DataDir); served != nil { // cert_file may have been replaced since
		client.TLS = config.ListenerTLS{Certificate: served}.ClientTLS()
	}
	if client.Token == "" {
		client.Token, err = datadir.Read(cfg.DataDir, datadir.AdminToken)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return withPermissionHint(fmt.Errorf("cannot read the admin token: %w", err))
		}
	}
	client.URL, _ = datadir.Read(cfg.DataDir, datadir.AdminURL)
	if client.URL != "" && client.Token == "" {
		return fmt.Errorf("the admin token, %s, is missing or empty\nRestart the server, "+
			"or start it if it is stopped: it then makes a new one", filepath.Join(cfg.DataDir, datadir.AdminToken))
	}
	if client.URL == "" {
		if cfg.File == "" || client.Token == "" {
			return notRunning(s, cfg)
		}
		client.URL = localURL(cfg.Admin.Listen, cfg.Admin.TLS)
	}
	s.client = client
	return nil
}

func notRunning(s *session, cfg *config.Config) error {
	hint := ""
	if cfg.File == "" {
		hint = "\nIf it runs from another folder, give -c FILE or --data-dir FOLDER"
	}
	return fmt.Errorf("the server is not running with its data in %s\nStart it with: %s%s",
		cfg.DataDir, s.suggest("serve"), hint)
}

// localURL is where this machine reaches a listener's address.
func localURL(address string, tls config.ListenerTLS) string {
	host, port, _ := net.SplitHostPort(address) // config has checked it
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	u := url.URL{Scheme: "http", Host: net.JoinHostPort(host, port)}
	if tls.Enabled() {
		u.Scheme = "https"
	}
	return u.String()
}

func withPermissionHint(err error) error {
	if errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("%w\nRun this command with sudo, or as the user that runs the server", err)
	}
	return err
}

// explain adds what to do about a server that cannot be reached or refuses the token.
func (s *session) explain(err error) error {
	if refusal, ok := errors.AsType[*wire.Error](err); ok && refusal.Code == wire.CodeUnauthorized {
		return fmt.Errorf("the server at %s refused the admin token\n"+
			"Either it is another Holdfast, or admin.token has changed since it read its configuration", s.client.URL)
	}
	if _, notConnected := errors.AsType[*net.OpError](err); notConnected && errors.Is(err, api.ErrUnreachable) {
		return fmt.Errorf("%w\nThe server is probably not running. "+
			"Start it with `%s`, or see `systemctl status holdfast`", err, s.suggest("serve"))
	}
	return err
}
