// Package install sets a bare binary up as a systemd service, as the .deb does.
package install

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"holdfast/packaging"
)

const (
	binaryPath  = "/usr/local/bin/holdfast"
	configPath  = "/etc/holdfast/config.toml"
	servicePath = "/usr/local/lib/systemd/system/holdfast.service"
	socketPath  = "/usr/local/lib/systemd/system/holdfast.socket"

	packagedBinary  = "/usr/bin/holdfast"
	packagedService = "/lib/systemd/system/holdfast.service"
)

// options say what to install, and where.
type options struct {
	DryRun     bool      // print the steps and take none
	Root       string    // a system image to install into; "" is this machine
	Executable string    // the binary to copy
	Out        io.Writer // gets a line for each step
}

// A step is one change to the machine.
type step struct {
	description string
	take        func() error
}

// install installs or upgrades. It never changes the contents of an existing configuration.
func (o options) install() error {
	root, err := filepath.Abs(cmp.Or(o.Root, "/"))
	if err != nil {
		return err
	}
	o.Root = root
	if err := o.check(); err != nil {
		return err
	}
	for _, step := range o.plan() {
		fmt.Fprintln(o.Out, step.description)
		if o.DryRun {
			continue
		}
		if err := step.take(); err != nil {
			return fmt.Errorf("%s: %w", step.description, err)
		}
	}
	switch {
	case o.DryRun:
		fmt.Fprintln(o.Out, "\nDry run: nothing was changed.")
	case o.running():
		fmt.Fprintf(o.Out, "\nInstalled. Sources go in %s; apply changes with `systemctl reload holdfast`.\n",
			configPath)
	default:
		fmt.Fprintln(o.Out, "\nInstalled. systemd is not running there, so nothing was started.")
	}
	return nil
}

func (o options) check() error {
	if runtime.GOOS != "linux" {
		return errors.New("install sets up a systemd service, which needs Linux; here, run `holdfast serve`")
	}
	if o.exists(packagedService) {
		return errors.New("the holdfast package is installed: upgrade with a newer .deb, or remove the package first")
	}
	if o.DryRun {
		return nil
	}
	if _, err := exec.LookPath("systemctl"); err != nil {
		return errors.New("install needs systemd; without it, have your service manager run `holdfast serve`")
	}
	if os.Geteuid() != 0 {
		return errors.New("install needs root: run it with sudo, or see what it does with --dry-run")
	}
	return nil
}

func (o options) plan() []step {
	steps := []step{o.write(binaryPath, 0o755, func() ([]byte, error) { return os.ReadFile(o.Executable) })}
	if o.exists(configPath) {
		steps = append(steps, step{"keep   " + o.path(configPath), func() error { return nil }})
	} else {
		steps = append(steps, o.write(configPath, 0o640, packaged("config.toml")))
	}
	steps = append(steps,
		o.write("/usr/local/share/man/man1/holdfast.1", 0o644, packaged("holdfast.1")),
		o.write("/usr/local/lib/sysusers.d/holdfast.conf", 0o644, packaged("systemd/sysusers.conf")),
		o.write("/usr/local/lib/tmpfiles.d/holdfast.conf", 0o644, packaged("systemd/tmpfiles.conf")),
		o.run("systemd-sysusers", "holdfast.conf"),
		o.run("systemd-tmpfiles", "--create", "holdfast.conf"),
		// The service comes last, since it marks the next run as an upgrade.
		o.write(socketPath, 0o644, packaged("systemd/holdfast.socket")),
		o.write(servicePath, 0o644, packaged("systemd/holdfast.service")),
	)

	// An upgrade leaves the socket up, and a stopped or disabled service as it is.
	start := o.run("systemctl", "try-restart", "holdfast.service")
	if !o.exists(servicePath) {
		steps = append(steps, o.run("systemctl", "enable", "holdfast.socket", "holdfast.service"))
		start = o.run("systemctl", "start", "holdfast.socket", "holdfast.service")
	}
	if o.running() {
		steps = append(steps, o.run("systemctl", "daemon-reload"), start)
	}
	return steps
}

// packaged reads one of the .deb's files, pointed at the installed binary.
func packaged(name string) func() ([]byte, error) {
	return func() ([]byte, error) {
		content, err := packaging.Files.ReadFile(name)
		return bytes.ReplaceAll(content, []byte(packagedBinary), []byte(binaryPath)), err
	}
}

func (o options) path(name string) string { return filepath.Join(o.Root, name) }

// exists errs towards yes, so that a file that cannot be examined is not replaced.
func (o options) exists(name string) bool {
	_, err := os.Lstat(o.path(name))
	return !errors.Is(err, fs.ErrNotExist)
}

func (o options) running() bool { return o.Root == "/" && o.exists("/run/systemd/system") }

func (o options) run(program string, args ...string) step {
	if o.Root != "/" {
		args = append([]string{"--root=" + o.Root}, args...)
	}
	return step{"run    " + program + " " + strings.Join(args, " "), func() error {
		if output, err := exec.Command(program, args...).CombinedOutput(); err != nil {
			return fmt.Errorf("%w\n%s", err, bytes.TrimSpace(output))
		}
		return nil
	}}
}

func (o options) write(name string, mode fs.FileMode, read func() ([]byte, error)) step {
	return step{"write  " + o.path(name), func() error {
		content, err := read()
		if err != nil {
			return err
		}
		return replace(o.path(name), content, mode)
	}}
}

// replace renames a synced copy into place: a running binary cannot be written
// to, and a power cut must leave either the old file or the new.
func replace(path string, content []byte, mode fs.FileMode) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".holdfast-*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(content)
	if err := errors.Join(err, file.Chmod(mode), file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
