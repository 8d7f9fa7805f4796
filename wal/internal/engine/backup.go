package engine

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/klauspost/compress/gzip"
)

// A backup is a gzipped tar of a checkpoint's files, under store/. Its last
// entry, which marks the end, lists their checksums as sha256sum does.
const (
	backupFolder = "backup.tmp"
	sumsEntry    = "SHA256SUMS"
)

// ErrBadBackup marks an archive that is damaged, cut short, or no backup at all.
var ErrBadBackup = errors.New("the backup is damaged or incomplete")

// Backup writes an archive of the store as it is now, while the store runs on.
// It holds every change that was acknowledged before the call.
func (e *Engine) Backup(ctx context.Context, w io.Writer) (err error) {
	dir := e.path(backupFolder, hex.EncodeToString(RandomBytes(8)))
	defer func() { err = errors.Join(err, e.FS.RemoveAll(dir)) }()
	if err := e.FS.MkdirAll(e.FS.PathDir(dir), 0o700); err != nil {
		return err
	}
	names, err := e.wholeCheckpoint(ctx, dir)
	if err != nil {
		return fmt.Errorf("taking a checkpoint: %w", err)
	}
	slices.Sort(names) // old tables first: those are what retention is waiting to free

	compressed, _ := gzip.NewWriterLevel(cancelableWriter{ctx, w}, gzip.BestSpeed) // the level is valid
	archive := tar.NewWriter(compressed)
	var sums bytes.Buffer
	for _, name := range names {
		if err := e.archiveFile(archive, &sums, e.FS.PathJoin(dir, name)); err != nil {
			return err
		}
	}
	if err := archive.WriteHeader(e.entry(sumsEntry, int64(sums.Len()))); err != nil {
		return err
	}
	if _, err := sums.WriteTo(archive); err != nil {
		return err
	}
	if err := archive.Close(); err != nil {
		return err
	}
	return compressed.Close()
}

// wholeCheckpoint keeps rot out of a backup: it has damage healed, and starts again.
func (e *Engine) wholeCheckpoint(ctx context.Context, dir string) (names []string, err error) {
	var retry backoff
	for {
		if err := errors.Join(e.AwaitHealed(ctx), e.FS.RemoveAll(dir)); err != nil {
			return nil, err
		}
		err := e.unlessHalted(func() error {
			return e.withDB(func(db *pebble.DB) error { return db.Checkpoint(dir, pebble.WithFlushedWAL()) })
		})
		if err != nil {
			return nil, err
		}
		names, err := e.FS.List(dir)
		if err != nil {
			return nil, err
		}
		whole := !e.Healing().Busy
		for _, t := range numbered(names, tableSuffix) {
			ok, err := e.checkTable(dir, table{numberedFile: t})
			if err := errors.Join(err, ctx.Err()); err != nil {
				return nil, err
			}
			whole = whole && ok
		}
		if whole {
			return names, nil
		}
		time.Sleep(retry.fail(time.Millisecond, time.Minute))
	}
}

func (e *Engine) entry(name string, size int64) *tar.Header {
	return &tar.Header{Name: name, Size: size, Mode: 0o600, ModTime: e.Clock.Now().Truncate(time.Second)}
}

// archiveFile moves one file of a checkpoint into the archive.
func (e *Engine) archiveFile(archive *tar.Writer, sums io.Writer, path string) error {
	f, err := e.FS.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	name := storeFolder + "/" + e.FS.PathBase(path)
	if err := archive.WriteHeader(e.entry(name, info.Size())); err != nil {
		return err
	}
	if err := copySummed(archive, f, name, sums); err != nil {
		return err
	}
	return e.FS.Remove(path)
}

func copySummed(to io.Writer, from io.Reader, name string, sums io.Writer) error {
	hash := sha256.New()
	if _, err := io.Copy(io.MultiWriter(to, hash), from); err != nil {
		return err
	}
	_, err := fmt.Fprintf(sums, "%x  %s\n", hash.Sum(nil), name)
	return err
}

type cancelableWriter struct {
	ctx context.Context
	to  io.Writer
}

func (w cancelableWriter) Write(p []byte) (int, error) {
	if err := w.ctx.Err(); err != nil {
		return 0, err
	}
	return w.to.Write(p)
}

// VerifyBackup reads an archive to its end, and returns nil if it is whole.
func VerifyBackup(r io.Reader) error {
	return readBackup(r, func(_ string, fill func(io.Writer) error) error { return fill(io.Discard) })
}

// readBackup hands each file of an archive to save. They can be trusted only once it has returned nil.
func readBackup(r io.Reader, save func(name string, fill func(io.Writer) error) error) error {
	decompressed, err := gzip.NewReader(r)
	if err != nil {
		return fmt.Errorf("%w: it does not begin as a Holdfast backup does: %w", ErrBadBackup, err)
	}
	archive := tar.NewReader(decompressed)
	storeFile := regexp.MustCompile(`^` + storeFolder + `/(\w[\w.-]{0,99})$`)
	var sums bytes.Buffer
	for {
		header, err := archive.Next()
		if err != nil {
			return fmt.Errorf("%w: its end marker was not reached: %w", ErrBadBackup, err)
		}
		if header.Name == sumsEntry {
			break
		}
		name := storeFile.FindStringSubmatch(header.Name)
		if name == nil || header.Typeflag != tar.TypeReg {
			return fmt.Errorf("%w: %.100q is not a file of a store", ErrBadBackup, header.Name)
		}
		fill := func(w io.Writer) error { return copySummed(w, backupReader{archive}, header.Name, &sums) }
		if err := save(name[1], fill); err != nil {
			return err
		}
	}
	listed, err := io.ReadAll(io.LimitReader(backupReader{archive}, int64(sums.Len())+1))
	if err != nil {
		return err
	}
	if !bytes.Equal(listed, sums.Bytes()) || !bytes.Contains(listed, []byte("/marker.manifest.")) {
		return fmt.Errorf("%w: its files do not match their checksums", ErrBadBackup)
	}
	_, last := archive.Next()
	more, err := io.Copy(io.Discard, backupReader{decompressed}) // gzip's own checksum comes last
	if err == nil && (more > 0 || !errors.Is(last, io.EOF)) {
		err = fmt.Errorf("%w: it does not stop at its end marker", ErrBadBackup)
	}
	return err
}

// backupReader tells a fault in the archive from one in writing its files.
type backupReader struct{ from io.Reader }

func (r backupReader) Read(p []byte) (int, error) {
	n, err := r.from.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = fmt.Errorf("%w: %w", ErrBadBackup, err)
	}
	return n, err
}
