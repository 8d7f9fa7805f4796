//go:build linux

package main

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"log"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"

	"github.com/valyala/fasthttp"
)

// serveFloor checks the signature, appends to a file with grouped fdatasync, answers
// and forwards. With no index, deduplication, retry or recovery, it marks the limit.
func serveFloor(dir string) error {
	file, err := os.Create(filepath.Join(dir, "floor.log"))
	if err != nil {
		return err
	}
	var (
		mu      sync.Mutex
		pending []byte
		synced  = make(chan struct{})
		wake    = make(chan struct{}, 1)
		outbox  = make(chan []byte, 1024)
	)
	go func() {
		var group []byte
		for range wake {
			mu.Lock()
			done := synced
			group, pending, synced = pending, group[:0], make(chan struct{})
			mu.Unlock()
			if len(group) > 0 {
				_, err := file.Write(group)
				if err = errors.Join(err, syscall.Fdatasync(int(file.Fd()))); err != nil {
					log.Fatal(err)
				}
			}
			close(done)
		}
	}()
	client := fasthttp.HostClient{Addr: sinkAddress}
	for range 64 {
		go func() {
			var request fasthttp.Request
			var response fasthttp.Response
			request.Header.SetMethod("POST")
			request.SetRequestURI(sinkURL)
			for body := range outbox {
				request.SetBodyRaw(body)
				_ = client.Do(&request, &response) // the ledger notices what is missing
			}
		}()
	}
	server := fasthttp.Server{MaxRequestBodySize: maxBody, Handler: func(c *fasthttp.RequestCtx) {
		mac := hmac.New(sha256.New, []byte(secret))
		mac.Write(c.PostBody())
		want := hex.AppendEncode([]byte("sha256="), mac.Sum(nil))
		if !hmac.Equal(c.Request.Header.Peek("X-Hub-Signature-256"), want) {
			c.SetStatusCode(fasthttp.StatusUnauthorized)
			return
		}
		mu.Lock()
		pending = append(append(pending, c.Request.Header.RawHeaders()...), c.PostBody()...)
		done := synced
		mu.Unlock()
		select {
		case wake <- struct{}{}:
		default:
		}
		<-done
		outbox <- slices.Clone(c.PostBody())
	}}
	return server.ListenAndServe(gatewayAddress)
}
