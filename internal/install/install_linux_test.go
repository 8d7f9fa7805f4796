package install

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func put(t *testing.T, path, content string) {
	t.Helper()
	if err := replace(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
}

func expectText(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); err != nil || !strings.Contains(string(got), want) {
		t.Errorf("%s holds %q, %v; want %q in it", path, got, err, want)
	}
}

// image returns options for an empty system image.
func image(t *testing.T) options {
	o := options{Root: t.TempDir(), Executable: filepath.Join(t.TempDir(), "download"), Out: io.Discard}
	put(t, o.Executable, "version one")
	return o
}

func install(t *testing.T, o options) {
	t.Helper()
	if _, err := exec.LookPath("systemctl"); err != nil || os.Geteuid() != 0 {
		t.Skip("needs root and systemd's tools")
	}
	if err := o.install(); err != nil {
		t.Fatal(err)
	}
}

const enabledService = "/etc/systemd/system/multi-user.target.wants/holdfast.service"

func TestFirstInstall(t *testing.T) {
	o := image(t)
	install(t, o)

	expectText(t, o.path(binaryPath), "version one")
	expectText(t, o.path(configPath), `data_dir = "/var/lib/holdfast"`)
	expectText(t, o.path(servicePath), "ExecStart=/usr/local/bin/holdfast serve")
	expectText(t, o.path(servicePath), "ExecReload=/usr/local/bin/holdfast reload")
	if !o.exists(enabledService) || !o.exists("/etc/systemd/system/sockets.target.wants/holdfast.socket") {
		t.Error("the units are not enabled")
	}
	for name, want := range map[string]struct {
		mode        fs.FileMode
		user, group string
	}{
		"/etc/holdfast":     {0o750, "", "holdfast"},
		configPath:          {0o640, "", "holdfast"},
		"/var/lib/holdfast": {0o700, "holdfast", "holdfast"},
	} {
		info, err := os.Stat(o.path(name))
		if err != nil {
			t.Fatal(err)
		}
		owner := info.Sys().(*syscall.Stat_t)
		if info.Mode().Perm() != want.mode || (want.user == "") != (owner.Uid == 0) {
			t.Errorf("%s has mode %v and user %d", name, info.Mode(), owner.Uid)
		}
		if want.user != "" {
			expectText(t, o.path("/etc/passwd"), fmt.Sprintf("%s:x:%d:", want.user, owner.Uid))
		}
		expectText(t, o.path("/etc/group"), fmt.Sprintf("%s:x:%d:", want.group, owner.Gid))
	}
}

func TestUpgradeKeepsWhatTheOperatorChose(t *testing.T) {
	o := image(t)
	install(t, o)
	put(t, o.path(configPath), "edited")
	put(t, o.path("/var/lib/holdfast/events"), "pending")
	if err := os.Remove(o.path(enabledService)); err != nil {
		t.Fatal(err)
	}

	put(t, o.Executable, "version two")
	install(t, o)
	o.Executable = o.path(binaryPath) // copying a binary onto itself must not empty it
	install(t, o)

	expectText(t, o.path(binaryPath), "version two")
	expectText(t, o.path(configPath), "edited")
	expectText(t, o.path("/var/lib/holdfast/events"), "pending")
	if o.exists(enabledService) {
		t.Error("a disabled service was enabled")
	}
}

func TestDryRunChangesNothing(t *testing.T) {
	o := image(t)
	var out strings.Builder
	command := Command()
	command.SetOut(&out)
	command.SetArgs([]string{"--dry-run", "--root", o.Root})
	if err := command.Execute(); err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(out.String(), "write  "+o.path(servicePath)) {
		t.Errorf("printed %q", &out)
	}
	if entries, err := os.ReadDir(o.Root); err != nil || len(entries) > 0 {
		t.Errorf("left %v, %v", entries, err)
	}
}

func TestRefusesToShadowThePackage(t *testing.T) {
	o := image(t)
	put(t, o.path(packagedService), "")
	err := o.install()
	if err == nil || !strings.Contains(err.Error(), "package is installed") || o.exists(binaryPath) {
		t.Fatalf("got %v", err)
	}
}
