package gateway_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"math"
	"runtime"
	"testing"
	"time"

	"holdfast/internal/event"
	"holdfast/internal/testkit/await"
	"holdfast/internal/testkit/gatewaytest"
	"holdfast/internal/wire"
	"holdfast/wal/query"
)

// startWithDelivered returns a gateway that has delivered bodies of these sizes.
func startWithDelivered(t *testing.T, sizes ...int) (g *gatewaytest.Gateway, ids []string, bodies [][]byte) {
	g = gatewaytest.Start(t, "sources.src = {provider = 'none'}\nconnections.c = {source = 'src', destination = 'app'}\n"+
		"destinations.app = {url = '"+gatewaytest.NewApp(t).URL+"'}\n")
	for _, size := range sizes {
		body := make([]byte, size)
		_, _ = rand.Read(body)
		id := g.AwaitState(g.Post(g.Event("src", body)), event.Delivered).ID
		ids, bodies = append(ids, id.Request.String()), append(bodies, body)
	}
	return g, ids, bodies
}

// interrupted calls meanwhile before its first write.
type interrupted struct {
	io.Writer
	meanwhile func()
}

func (w *interrupted) Write(p []byte) (int, error) {
	if w.meanwhile != nil {
		w.meanwhile()
		w.meanwhile = nil
	}
	return w.Writer.Write(p)
}

func TestRetentionSpoilsNoExportOrDownload(t *testing.T) {
	g, ids, bodies := startWithDelivered(t, 3<<20, 3<<20)
	download, err := g.Ops.RequestBody(t.Context(), ids[0])
	check(t, err)
	export, err := g.Ops.Export(t.Context(), wire.Export{})
	check(t, err)
	var out bytes.Buffer
	check(t, export(t.Context(), &interrupted{&out, func() {
		g.Clock.Advance(time.Minute)
		swept, err := g.Store.Sweep(t.Context(), time.Second, math.MaxInt64)
		if check(t, err); swept.Removed != 2 {
			t.Errorf("%d requests were removed", swept.Removed)
		}
	}}))
	var line wire.Exported // the one that was begun; the other is passed over
	if check(t, json.Unmarshal(out.Bytes(), &line)); line.ID != ids[0] || string(line.Body) != string(bodies[0]) {
		t.Errorf("the export has %s, with %d bytes", line.ID, len(line.Body))
	}
	got, err := io.ReadAll(download)
	if check(t, errors.Join(err, download.Close())); !bytes.Equal(got, bodies[0]) {
		t.Errorf("the download has %d bytes", len(got))
	}
}

func TestLargeBodyIsHeldOnlyInItsTurn(t *testing.T) {
	g, ids, _ := startWithDelivered(t, 3<<20, 100)
	done, err := query.Turn(t.Context(), math.MaxInt)
	check(t, err)
	readers := map[string]func(context.Context, string) error{
		"detail": func(ctx context.Context, id string) error { _, err := g.Ops.Request(ctx, id); return err },
		"trace":  func(ctx context.Context, id string) error { _, err := g.Ops.Trace(ctx, id); return err },
		"search": func(ctx context.Context, _ string) error {
			_, err := g.Ops.Requests(ctx, wire.List{Filter: wire.Filter{Contains: "no such text"}})
			return err
		},
	}
	for name, read := range readers {
		// A reader that waits for its turn meets any deadline, however slow the machine is.
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		if err := read(ctx, ids[0]); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("the %s of a large body took no turn: %v", name, err)
		}
		cancel()
	}
	err = errors.Join(readers["detail"](t.Context(), ids[1]), readers["trace"](t.Context(), ids[1]))
	done()
	check(t, err)
	for _, read := range readers {
		check(t, read(t.Context(), ids[0]))
	}
}

func TestDownloadsAndExportsHoldPartOfABody(t *testing.T) {
	slow(t)
	const size, each = 12 << 20, 4
	g, ids, _ := startWithDelivered(t, size)
	g.Restart() // or the flush of the body, to a disk in memory, would count
	await.Idle(t)
	live := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // which empties the pools
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	cached, err := g.Ops.RequestBody(t.Context(), ids[0]) // and so would the store's cache
	check(t, err)
	_, err = io.Copy(io.Discard, cached)
	check(t, errors.Join(err, cached.Close()))
	before := live()
	var begin func(left int)
	begin = func(left int) {
		if left == 0 {
			held := (live() - before) / (2 * each)
			if t.Logf("each holds %d bytes", held); held > size/3 {
				t.Error("that is too much of the body")
			}
			return
		}
		download, err := g.Ops.RequestBody(t.Context(), ids[0])
		check(t, err)
		export, err := g.Ops.Export(t.Context(), wire.Export{})
		check(t, err)
		check(t, export(t.Context(), &interrupted{io.Discard, func() { begin(left - 1) }}))
		_, err = io.Copy(io.Discard, download)
		check(t, errors.Join(err, download.Close()))
	}
	begin(each)
}
