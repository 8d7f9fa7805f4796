package console_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// firefox is driven by Marionette, whose messages are JSON with their length and a colon in front.
type firefox struct {
	conn net.Conn
	from *bufio.Reader
}

type object = map[string]any

const firefoxPreferences = `
user_pref("marionette.port", 0);
user_pref("network.dns.disabled", true);
user_pref("dom.ipc.processPrelaunch.enabled", false);
user_pref("fission.autostart", false);
`

func startFirefox(t *testing.T) driver {
	path, profile := browserPath(t, "firefox-esr"), t.TempDir()
	check(t, os.WriteFile(filepath.Join(profile, "user.js"), []byte(firefoxPreferences), 0o600))
	command := exec.Command(path, "--headless", "--marionette", "--no-remote", "--profile", profile)
	command.Env = append(os.Environ(), "HOME="+profile, "TZ="+readersZone,
		"MOZ_HEADLESS_WIDTH=1280", "MOZ_HEADLESS_HEIGHT=900")
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	check(t, command.Start())
	t.Cleanup(func() {
		_ = syscall.Kill(-command.Process.Pid, syscall.SIGKILL) // with its children, which write to the profile
		_ = command.Wait()
	})
	var port []byte
	for deadline := time.Now().Add(patience); len(port) == 0; time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("Firefox did not start")
		}
		port, _ = os.ReadFile(filepath.Join(profile, "MarionetteActivePort")) // until it is there
	}
	conn, err := net.Dial("tcp", "127.0.0.1:"+strings.TrimSpace(string(port)))
	check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	f := firefox{conn, bufio.NewReader(conn)}
	_, err = f.read() // its greeting
	check(t, err)
	_, err = f.call("WebDriver:NewSession", object{})
	check(t, err)
	return f
}

func (f firefox) read() ([]byte, error) {
	var length int
	if _, err := fmt.Fscanf(f.from, "%d:", &length); err != nil {
		return nil, err
	}
	message := make([]byte, length)
	_, err := io.ReadFull(f.from, message)
	return message, err
}

// call returns a command's result, if that is text.
func (f firefox) call(command string, parameters object) (string, error) {
	message, err := json.Marshal([]any{0, 1, command, parameters})
	if err != nil {
		return "", err
	}
	_ = f.conn.SetDeadline(time.Now().Add(patience)) // on a closed connection, the write fails too
	if _, err := fmt.Fprintf(f.conn, "%d:%s", len(message), message); err != nil {
		return "", err
	}
	if message, err = f.read(); err != nil {
		return "", err
	}
	var failure, result struct{ Message, Value string }
	if err := json.Unmarshal(message, &[]any{new(int), new(int), &failure, &result}); err != nil {
		return "", err
	}
	if failure.Message != "" {
		return "", fmt.Errorf("%s: %s", command, failure.Message)
	}
	return result.Value, nil
}

func (f firefox) open(url string) error {
	_, err := f.call("WebDriver:Navigate", object{"url": url})
	return err
}

func (f firefox) evaluate(expression string) (string, error) {
	return f.call("WebDriver:ExecuteScript", object{"script": "return String(" + expression + ")", "args": []string{}})
}

func (f firefox) perform(device string, actions ...object) error {
	_, err := f.call("WebDriver:PerformActions",
		object{"actions": []object{{"type": device, "id": device, "actions": actions}}})
	return err
}

func (f firefox) pointAt(x, y int) error {
	return f.perform("pointer", object{"type": "pointerMove", "x": x, "y": y})
}

func (f firefox) clickAt(x, y int) error {
	return f.perform("pointer",
		object{"type": "pointerMove", "x": x, "y": y}, object{"type": "pointerDown",
			"button": 0}, object{"type": "pointerUp", "button": 0})
}

func (f firefox) write(text string) error {
	var actions []object
	for _, key := range text {
		actions = append(actions, object{"type": "keyDown", "value": string(key)},
			object{"type": "keyUp", "value": string(key)})
	}
	return f.perform("key", actions...)
}
