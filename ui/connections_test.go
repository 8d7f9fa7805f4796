package ui_test

import (
	"context"
	"io"
	"net"
	"strings"
	"testing"

	"holdfast/internal/descriptors"
	"holdfast/ui"
)

func TestIdleConnectionsMakeWay(t *testing.T) {
	for name, sent := range map[string]string{
		"silent":      "",
		"half a head": "GET /healthz HTTP/1.1\r\n",
		"half a body": "POST /healthz HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\nhalf",
		"answered":    "GET /healthz HTTP/1.1\r\nHost: a\r\n\r\n",
	} {
		t.Run(name, func(t *testing.T) {
			began, release := make(chan struct{}), make(chan struct{})
			w := newWorld(t, ui.Options{Backup: func(ctx context.Context, out io.Writer) error {
				close(began)
				select {
				case <-release:
				case <-ctx.Done():
				}
				_, err := io.WriteString(out, "whole")
				return err
			}})
			var backup strings.Builder
			ended := make(chan error, 1)
			go func() { ended <- w.Backup(t.Context(), &backup) }()
			<-began
			for range descriptors.Share().Admin + 50 {
				idle := must(net.Dial("tcp", strings.TrimPrefix(w.URL, "http://")))
				defer idle.Close()
				must(io.WriteString(idle, sent))
			}
			if _, err := w.Status(t.Context()); err != nil {
				t.Errorf("status is locked out: %v", err)
			}
			close(release)
			if err := <-ended; err != nil || backup.String() != "whole" {
				t.Errorf("the oldest connection, which was at work, got %q and %v", &backup, err)
			}
		})
	}
}
