package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"holdfast/wal"
)

// backupTarget returns the path that a backup named so goes to, if writing there destroys nothing else.
func (s *session) backupTarget(name string) (string, error) {
	cfg, err := s.adminConfig()
	if err != nil {
		return "", err
	}
	path, err := filepath.EvalSymlinks(name)
	if err != nil { // a new file
		folder, base := filepath.Split(name)
		if folder, err = filepath.EvalSymlinks(folder + "."); err != nil {
			return "", err
		}
		path = filepath.Join(folder, base)
	}
	if within(filepath.Dir(path), cfg.DataDir) {
		return "", fmt.Errorf("%s is inside the data folder, %s; name a file elsewhere", name, cfg.DataDir)
	}
	return path, s.checkReplaceable(path)
}

// within compares the folders themselves, since links and mounts give one many names.
func within(folder, outer string) bool {
	wanted, err := os.Stat(outer)
	if err != nil {
		return false
	}
	for below := fs.FileInfo(nil); ; folder += "/.." {
		here, err := os.Stat(folder)
		if err != nil || os.SameFile(here, below) {
			return false
		}
		if os.SameFile(here, wanted) {
			return true
		}
		below = here
	}
}

func (s *session) checkReplaceable(path string) error {
	switch info, err := os.Lstat(path); {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return fmt.Errorf("%s is not a plain file; name one, or give - for standard output", path)
	case info.Size() == 0:
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	s.err.transient("Checking the file that is there…")
	defer s.err.clear()
	if wal.VerifyBackup(file) != nil {
		return fmt.Errorf("%s exists and is not a whole Holdfast backup; name another file, or remove it first", path)
	}
	return nil
}
