//go:build linux

package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"

	"holdfast/internal/testkit/brokertest"
	"holdfast/ui/api"
)

const (
	gatewayAddress = "127.0.0.1:18080"
	adminAddress   = "127.0.0.1:18081"
	sinkAddress    = "127.0.0.1:18090"
	sinkURL        = "http://" + sinkAddress + "/sink"
	secret         = "bench-secret"
	adminToken     = "bench-admin-token-0123456789"
	maxBody        = 64 << 20
)

// setup is what differs from the defaults, which are 2 KiB bodies from one source to one destination.
type setup struct {
	floor       bool
	bodies      bodies
	sources     int
	fanOut      int
	destination string // replaces the url and concurrency
	connection  string // further settings
	transformed bool   // the sink can check only an event's number
	tls         bool   // on both sides
	sinkDelay   time.Duration
}

// rig is a running server between a load and a sink.
type rig struct {
	setup
	*process
	dir        string
	ledger     ledger
	sink       net.Listener
	sinkStatus atomic.Int32 // unless 0, what the sink refuses everything with
	clientTLS  *tls.Config
	admin      api.Client
}

var ctx = context.Background()

var usualBodies = synthetic(2048)

func (b *bench) start(s setup) *rig {
	if s.bodies == nil {
		s.bodies = usualBodies
	}
	s.sources, s.fanOut = max(s.sources, 1), max(s.fanOut, 1)
	r := &rig{setup: s, dir: must(os.MkdirTemp(b.dir, ""))}
	r.admin = api.Client{URL: "http://" + adminAddress, Token: adminToken}
	r.ledger.copies = s.fanOut
	r.sink = must(net.Listen("tcp", sinkAddress))
	if s.tls {
		r.secure()
	}
	sink := fasthttp.Server{MaxRequestBodySize: maxBody, ReadBufferSize: 16 << 10, Handler: r.receive}
	go func() { _ = sink.Serve(r.sink) }() // until stop closes the listener

	r.process = &process{address: gatewayAddress, log: filepath.Join(r.dir, "log")}
	if s.floor {
		r.argv = []string{must(os.Executable()), "-floor", r.dir}
	} else {
		r.argv = []string{b.binary, "serve", "-c", r.write("holdfast.toml", r.configuration())}
	}
	r.start()
	return r
}

func (r *rig) receive(c *fasthttp.RequestCtx) {
	if status := r.sinkStatus.Load(); status != 0 {
		c.SetStatusCode(int(status))
		return
	}
	time.Sleep(r.sinkDelay)
	n, intact := r.bodies.identify(c.PostBody())
	r.ledger.deliver(n, intact || r.transformed)
}

func (r *rig) write(name string, content []byte) string {
	path := filepath.Join(r.dir, name)
	check(os.WriteFile(path, content, 0o600))
	return path
}

// secure gives the gateway and the sink the tests' certificate.
func (r *rig) secure() {
	server, client := brokertest.Certificates()
	certificate := server.Certificates[0]
	key := must(x509.MarshalPKCS8PrivateKey(certificate.PrivateKey))
	r.write("cert.pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Certificate[0]}))
	r.write("key.pem", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
	client.ServerName = "127.0.0.1"
	r.sink, r.clientTLS = tls.NewListener(r.sink, server), client
}

func (r *rig) configuration() []byte {
	text := fmt.Appendf(nil, "data_dir = 'data'\nlisten = %q\nadmin = {listen = %q, token = %q}\n",
		gatewayAddress, adminAddress, adminToken)
	destination := cmp.Or(r.destination, toSink(64))
	if r.tls {
		text = append(text, "tls = {cert_file = 'cert.pem', key_file = 'key.pem'}\n"...)
		destination = fmt.Sprintf("url = 'https://%s/sink'\nca_file = 'cert.pem'\nconcurrency = 64", sinkAddress)
	}
	for s := range r.sources {
		text = fmt.Appendf(text, "[sources.s%d]\nprovider = 'github'\nsecret = %q\n", s, secret)
		for d := s * r.fanOut; d < (s+1)*r.fanOut; d++ {
			text = fmt.Appendf(text, "[destinations.d%d]\n%s\n", d, destination)
			text = fmt.Appendf(text, "[connections.c%d]\nsource = 's%d'\ndestination = 'd%d'\n%s\n",
				d, s, d, r.connection)
		}
	}
	return text
}

func toSink(concurrency int) string {
	return fmt.Sprintf("url = %q\nconcurrency = %d\n", sinkURL, concurrency)
}

func (r *rig) stop() {
	r.kill()
	check(r.sink.Close())
	check(os.RemoveAll(r.dir))
}

func await(what string, done func() bool) {
	for deadline := time.Now().Add(5 * time.Minute); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			panic("still waiting for " + what)
		}
	}
}

// result is one measurement.
type result struct {
	tally
	ackRate, deliveryRate float64
}

// measure runs act, and waits until every acknowledged event has arrived intact.
func (r *rig) measure(act func()) result {
	r.ledger.restart()
	began := time.Now()
	act()
	acting := time.Since(began)
	await("acknowledged events to arrive", func() bool { return r.ledger.snapshot().owed == 0 })
	t := r.ledger.snapshot()
	if t.corrupt > 0 || t.delivered == 0 {
		panic(fmt.Sprintf("%d events arrived intact, and %d changed", t.delivered, t.corrupt))
	}
	delivering := max(t.lastDelivery.Sub(began), acting)
	return result{t, float64(t.acked) / acting.Seconds(), float64(t.delivered) / delivering.Seconds()}
}

// run is a result with what the process used for it.
type run struct {
	result
	peakMB      int64
	cpuMicros   float64 // an event
	writeFactor float64 // bytes written for each byte of body
}

// once measures one load on a fresh server.
func (b *bench) once(s setup, l load) run {
	r := b.start(s)
	defer r.stop()
	got := r.measure(func() { r.send(l) })
	r.kill()
	cpuMicros := float64(r.cpu.Microseconds()) / float64(got.acked)
	return run{got, r.peakMB, cpuMicros, float64(r.written) / float64(got.bodyBytes)}
}
