// Package demo feeds a real gateway made-up traffic, and plays the applications that it delivers to.
//
// The gateway's clock starts an hour behind. That hour's traffic goes through the
// whole pipeline in a few seconds, so the console has a past to show from the start.
package demo

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/valyala/fasthttp"

	"holdfast/internal/clock"
	"holdfast/internal/config"
	"holdfast/internal/webhook"
	"holdfast/scheduler/transport/kinds"
	"holdfast/ui"
	"holdfast/ui/ops"
)

const (
	history     = time.Hour
	meanGap     = 2 * time.Second // between events
	sendTimeout = time.Minute
)

//go:embed holdfast.toml
var configuration string

// Demo is a temporary folder with a configuration, and the applications that it names.
type Demo struct {
	File string // the configuration

	clock    *lateClock
	started  time.Time
	listener net.Listener
}

// New makes the folder and starts the applications, on loopback.
func New() (*Demo, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "holdfast-demo-")
	if err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	d := &Demo{File: filepath.Join(dir, "holdfast.toml"), clock: newLateClock(history),
		started: time.Now(), listener: listener}
	text := strings.NewReplacer("$APP", "http://"+listener.Addr().String(),
		"$SECRET", config.NewSecret()).Replace(configuration)
	if err := os.WriteFile(d.File, []byte(text), 0o600); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	//nolint:errcheck // it ends at Close
	go (&fasthttp.Server{Handler: d.app, NoDefaultServerHeader: true, NoDefaultDate: true}).Serve(listener)
	return d, nil
}

// Launch returns the gateway's configuration and clock.
func (d *Demo) Launch() (launch ui.Launch, err error) {
	launch = ui.Launch{Clock: d.clock, Load: func() (*config.Config, error) { return config.Load(d.File, kinds.All) }}
	launch.Config, err = launch.Load()
	return launch, err
}

// Close removes the folder. The gateway must have stopped.
func (d *Demo) Close() error {
	return errors.Join(d.listener.Close(), os.RemoveAll(filepath.Dir(d.File)))
}

// CatchUp plays the past hour: a minute at a time, and its end an event at a time.
func (d *Demo) CatchUp(ctx context.Context, g ui.Gateway) error {
	for d.clock.behind() > 0 {
		now, behind := d.clock.Now(), d.clock.behind()
		events, step := 1, gap()
		if behind > 2*time.Minute {
			events = int(float64(time.Minute/meanGap)*(1+0.3*math.Sin(behind.Minutes()/5))) + rand.IntN(9) - 4
			step = now.Truncate(time.Minute).Add(time.Minute + time.Second).Sub(now)
		}
		errs := make([]error, events+1)
		var sending sync.WaitGroup
		for i := range events {
			sending.Go(func() { errs[i] = d.sendEvent(g) })
		}
		if altered := 9 * time.Minute; behind > altered && behind-step <= altered {
			errs[events] = d.sendAltered(g)
		}
		sending.Wait()
		if err := errors.Join(append(errs, awaitIdle(ctx, g))...); err != nil {
			return err
		}
		g.Survey(ctx) // which counts the traffic to this minute
		d.clock.skip(min(step, behind))
	}
	return nil
}

// awaitIdle waits for attempts to end, which would otherwise seem to have taken as long as the next skip.
func awaitIdle(ctx context.Context, g ui.Gateway) error {
	for {
		if err := clock.Sleep(ctx, clock.System{}, 2*time.Millisecond); err != nil {
			return err
		}
		if !g.Busy() {
			return nil
		}
	}
}

// Run sends events until ctx ends. One that cannot be sent is dropped, since the gateway may be stopping.
func (d *Demo) Run(ctx context.Context, g ui.Gateway) {
	for clock.Sleep(ctx, d.clock, gap()) == nil {
		_ = d.sendEvent(g)
	}
}

func gap() time.Duration { return meanGap/4 + rand.N(meanGap*3/2) }

// sendEvent now and then sends twice, as providers do.
func (d *Demo) sendEvent(g ui.Gateway) error {
	now := d.clock.Now()
	r, err := randomEvent(now).signed(g.Config(), now)
	if err != nil {
		return err
	}
	if err := send(g, r, fasthttp.StatusOK); err != nil || rand.IntN(16) > 0 {
		return err
	}
	return send(g, r, fasthttp.StatusOK)
}

// sendAltered sends a body that gained a newline after it was signed.
func (d *Demo) sendAltered(g ui.Gateway) error {
	now := d.clock.Now()
	r, err := githubEvent(now).signed(g.Config(), now)
	if err != nil {
		return err
	}
	r.Body = append(r.Body, '\n')
	return send(g, r, fasthttp.StatusUnauthorized)
}

func send(g ui.Gateway, r *webhook.Request, expected int) error {
	sent, err := ops.Post(g.IngestURL(), nil, r, sendTimeout)
	if err == nil && sent.Status != expected {
		return fmt.Errorf("%s answered a sample event with %d", r.Path, sent.Status)
	}
	return err
}
