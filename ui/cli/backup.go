package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"holdfast/internal/phrase"
	"holdfast/wal"
)

type backedUp struct {
	File  string `json:"file"`
	Bytes int64  `json:"bytes"`
}

func backupCommand() *cobra.Command {
	return remote(&cobra.Command{
		Use:   "backup FILE",
		Short: "Write a verified backup of the running server's data",
		Long: `Write a backup that holds every request acknowledged before it began. FILE appears, or is
replaced, only once it is whole and verified, and only its owner can read it; - is standard output.
It replaces only an empty file or an earlier backup, and cannot be inside the data folder.
It holds payloads, but not the configuration or its secrets.`,
		Example: "  holdfast backup /mnt/usb/holdfast.tar.gz\n  holdfast backup - | ssh vault 'cat > holdfast.tar.gz'",
		Args:    cobra.ExactArgs(1),
	}, func(s *session, args []string) (err error) {
		result := backedUp{File: args[0]}
		switch {
		case result.File != "-":
			result.Bytes, err = s.backupToFile(result.File)
		case s.json || s.out.terminal():
			return errors.New("- writes an archive to standard output: redirect it, and leave --json out")
		default:
			s.catchInterrupt()
			_, err = s.backupTo(s.out.w)
		}
		if err != nil && s.ctx.Err() != nil {
			s.err.linef("Interrupted: no backup was made.")
			return errInterrupted
		} else if err != nil {
			return fmt.Errorf("no backup was made: %w", err)
		}
		s.tellHoles("The backup")
		if result.File != "-" {
			show(s, result, func() {
				s.out.linef("Wrote and verified %s (%s).", result.File, phrase.Size(result.Bytes))
			})
		}
		return nil
	})
}

func (s *session) backupToFile(name string) (int64, error) {
	path, err := s.backupTarget(name)
	if err != nil {
		return 0, err
	}
	s.catchInterrupt() // only from here on is there something to clean up
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return 0, err
	}
	defer folder.Close()
	file, err := os.CreateTemp(folder.Name(), "."+filepath.Base(path)+".*")
	if err != nil {
		return 0, err
	}
	defer os.Remove(file.Name())
	written, err := s.backupTo(file)
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return 0, err
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return 0, err
	}
	return written, folder.Sync()
}

// backupTo verifies the archive as it passes on its way to w.
func (s *session) backupTo(w io.Writer) (int64, error) {
	pipe, fill := io.Pipe()
	defer pipe.Close()
	go func() { fill.CloseWithError(s.client.Backup(s.ctx, fill)) }()
	archive := &meter{from: io.TeeReader(pipe, w), progress: s.err}
	defer s.err.clear()
	err := wal.VerifyBackup(archive)
	if err == nil {
		_, err = io.Copy(io.Discard, archive)
	}
	if archive.failure != nil {
		err = archive.failure // which is no fault of the archive's
	}
	return archive.bytes, err
}

// meter shows how much has been read, and keeps the error that stopped it.
type meter struct {
	from     io.Reader
	progress *printer
	bytes    int64
	shown    time.Time
	failure  error
}

func (m *meter) Read(p []byte) (int, error) {
	n, err := m.from.Read(p)
	if m.bytes += int64(n); time.Since(m.shown) > slowestPoll {
		m.shown = time.Now()
		m.progress.transient(phrase.Size(m.bytes) + " so far…")
	}
	if err != nil && !errors.Is(err, io.EOF) {
		m.failure = err
	}
	return n, err
}
