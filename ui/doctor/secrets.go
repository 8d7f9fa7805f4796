package doctor

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"holdfast/internal/datadir"
	"holdfast/internal/finding"
)

const (
	othersMayUse   = 0o006
	othersMayEnter = 0o001
	groupMayUse    = 0o060
)

func (e *exam) secrets(context.Context) (findings []finding.Finding) {
	dir := e.Config.DataDir
	files := e.Config.SecretFiles
	// The data folder's group is the service's, which the package lets read the configuration.
	serviceGroup := uint32(os.Getegid())
	if dir == "" {
		findings = e.lacking("data_dir")
	} else {
		files = append([]string{filepath.Join(dir, datadir.AdminToken), filepath.Join(dir, datadir.InboxToken)},
			files...)
		if info, err := os.Stat(dir); err == nil {
			serviceGroup = groupOf(info)
			findings = storeExposure(dir, info)
		}
	}
	for _, path := range files {
		findings = append(findings, fileExposure(path, serviceGroup)...)
	}
	switch {
	case findings != nil:
		return findings
	case len(e.Config.Unread) > 0:
		return one(finding.OK.Saying(
			"the data folder, and the secret files within this shell's reach, are closed to other users"))
	}
	return one(finding.OK.Saying("the data folder and the secret files are closed to other users"))
}

func fileExposure(path string, serviceGroup uint32) []finding.Finding {
	info, err := os.Stat(path)
	var f finding.Finding
	switch {
	case errors.Is(err, fs.ErrNotExist): // a token that has not been made
		return nil
	case err != nil:
		f = cannotLook(err)
	case info.Mode()&othersMayUse != 0 && reachable(path):
		f = finding.Fail.Saying("holds a secret, and is open to every user (mode %03o)", info.Mode().Perm()).
			Advise("Run `chmod o-rwx %s`, and replace the secret if others use this machine.", quoted(path))
	case info.Mode()&othersMayUse != 0:
		f = finding.Warn.Saying("holds a secret, and only a folder above keeps other users from it (mode %03o)",
			info.Mode().Perm()).
			Advise("Run `chmod o-rwx %s`. The service must still read it, as its owner or by its group.", quoted(path))
	case openToStrangeGroup(info, serviceGroup):
		f = finding.Warn.Saying("holds a secret, and is open to group %d, which is not the service's", groupOf(info)).
			Advise("Run `chgrp %d %s`.", serviceGroup, quoted(path))
	default:
		return nil
	}
	return one(f.About(path))
}

// storeExposure looks for payloads and keys in the data folder that others can get at.
func storeExposure(dir string, top fs.FileInfo) []finding.Finding {
	if top.Mode()&othersMayEnter == 0 {
		return nil
	}
	open := 0
	err := walk(dir, func(_ string, info fs.FileInfo) error {
		if info.IsDir() && info.Mode()&othersMayEnter == 0 {
			return filepath.SkipDir
		}
		if info.Mode().IsRegular() && info.Mode()&othersMayUse != 0 {
			open++
		}
		return nil
	})
	var f finding.Finding
	switch {
	case err != nil:
		f = cannotLook(err)
	case open == 0:
		return nil
	case reachable(dir):
		f = finding.Fail.Saying("holds payloads, and %d of its files are open to every user", open).
			Advise("Run `chmod 700 %s`.", quoted(dir))
	default:
		f = finding.Warn.Saying("holds payloads, and only a folder above keeps other users from %d of its files", open).
			Advise("Run `chmod 700 %s`.", quoted(dir))
	}
	return one(f.About(dir))
}

// reachable reports whether every user may pass through the folders above path.
func reachable(path string) bool {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	for path != filepath.Dir(path) {
		path = filepath.Dir(path)
		if info, err := os.Stat(path); err == nil && info.Mode()&othersMayEnter == 0 {
			return false
		}
	}
	return true
}

func openToStrangeGroup(info fs.FileInfo, serviceGroup uint32) bool {
	const root = 0
	return info.Mode()&groupMayUse != 0 && groupOf(info) != serviceGroup && groupOf(info) != root
}

func groupOf(info fs.FileInfo) uint32 { return info.Sys().(*syscall.Stat_t).Gid }

// quoted makes a path one word of a command.
func quoted(path string) string { return "'" + strings.ReplaceAll(path, "'", `'\''`) + "'" }
