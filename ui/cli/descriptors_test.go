package cli

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

func TestIdleConnectionsLeaveTheStoreItsDescriptors(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	const limit, destinations, events = 512, 300, 24
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	await := func(what string, done func() bool) {
		t.Helper()
		for w := serverWait(); !done(); {
			if !w.Pause() {
				t.Fatal("still waiting for " + what)
			}
		}
	}
	var delivered atomic.Int64
	app := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { delivered.Add(1) }))
	defer app.Close()
	free, err := net.Listen("tcp", "127.0.0.1:0")
	check(err)
	ingest, dir := free.Addr().String(), t.TempDir()
	check(free.Close())

	// A small max_size makes the store begin new files often.
	text := fmt.Sprintf("data_dir = 'data'\nlisten = '%s'\nadmin.listen = '127.0.0.1:0'\nstorage.max_size = '64MiB'\n",
		ingest) +
		"[sources.large]\nprovider = 'none'\n[sources.wide]\nprovider = 'none'\n"
	for i := range destinations {
		text += fmt.Sprintf("[destinations.d%d]\nurl = '%s'\n[connections.c%[1]d]\n"+
			"source = 'wide'\ndestination = 'd%[1]d'\n", i, app.URL)
	}
	check(os.WriteFile(filepath.Join(dir, "holdfast.toml"), []byte(text), 0o600))
	var log bytes.Buffer
	server := exec.Command("sh", "-c", fmt.Sprintf("ulimit -n %d && exec holdfast serve --config holdfast.toml", limit))
	server.Dir, server.Stderr = dir, &log
	check(server.Start())
	defer func() {
		_ = server.Process.Signal(syscall.SIGTERM)
		if err := server.Wait(); err != nil || strings.Contains(log.String(), "too many open files") {
			t.Errorf("the server ended with %v:\n%.3000s", err, &log)
		}
	}()
	var admin []byte
	await("the server", func() bool {
		admin, _ = os.ReadFile(filepath.Join(dir, "data", "admin.url"))
		return len(admin) > 0
	})

	for _, address := range []string{ingest, strings.TrimPrefix(strings.TrimSpace(string(admin)), "http://")} {
		for range limit + 100 {
			idle, err := net.Dial("tcp", address)
			check(err)
			defer idle.Close()
		}
	}
	client := &http.Client{Timeout: 20 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	post := func(source string, size int) {
		t.Helper()
		body := make([]byte, size)
		_, _ = rand.Read(body)
		answer, err := client.Post("http://"+ingest+"/in/"+source, "application/octet-stream", bytes.NewReader(body))
		check(err)
		if check(answer.Body.Close()); answer.StatusCode != http.StatusOK {
			t.Fatalf("an event was answered %d", answer.StatusCode)
		}
	}
	post("wide", 10)
	for range events {
		post("large", 256<<10)
	}
	await("the deliveries", func() bool { return delivered.Load() >= destinations })
}
