// Package datadir keeps the small files that a server leaves in its data folder for commands to find.
package datadir

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"holdfast/internal/config"
)

// The files.
const (
	AdminToken = "admin.token"
	AdminURL   = "admin.url"   // where the running server's admin listener is
	AdminCert  = "admin.crt"   // what that listener serves, if it has certificate files
	InboxToken = "inbox.token" // guards the source of a server that has no configuration file
)

// Read returns a file's one line.
func Read(dir, name string) (string, error) {
	text, err := os.ReadFile(filepath.Join(dir, name))
	return strings.TrimSpace(string(text)), err
}

// Write replaces a file, whole or not at all, for its owner alone. It leaves
// one that is right already, so a server can start on a full disk.
func Write(dir, name, line string) error {
	if current, err := Read(dir, name); err == nil && current == line {
		return nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(dir, name+".*")
	if err != nil {
		return err
	}
	_, err = file.WriteString(line + "\n")
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return os.Rename(file.Name(), filepath.Join(dir, name))
}

// Token returns the secret in a file, which it generates the first time.
func Token(dir, name string) (string, error) {
	token, err := Read(dir, name)
	if token != "" || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return token, err
	}
	token = config.NewSecret()
	return token, Write(dir, name, token)
}
