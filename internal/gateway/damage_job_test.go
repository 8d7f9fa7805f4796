package gateway_test

import (
	"bytes"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"holdfast/internal/event"
	"holdfast/internal/testkit/disktest"
	"holdfast/internal/testkit/gatewaytest"
	"holdfast/internal/wire"
)

// restartRotten stops a gateway, spoils one block of its requests, and starts it again.
func restartRotten(t *testing.T, g *gatewaytest.Gateway) {
	check(t, g.Stop(t.Context()))
	blocks, err := g.Disk.Blocks(filepath.Join(g.Config().DataDir, "store"))
	check(t, err)
	b := blocks[slices.IndexFunc(blocks, func(b disktest.Block) bool { return b.Kind == "data r" && b.Offset > 40_000 })]
	check(t, g.Disk.Flip(b.Path, b.Offset+100, 1))
	g.Restart()
}

func hundredDeadLetters(t *testing.T) *gatewaytest.Gateway {
	g, app := start(t, "", "")
	app.Answer(422)
	m := mixedStore{random: rand.New(rand.NewPCG(1, 2))}
	for n := range 100 {
		g.Post(m.newEvent(g, n, 1000).request)
	}
	g.Run(time.Second, "the deaths", func() bool { return g.Count(event.Dead) == 100 })
	app.Answer(200)
	return g
}

func TestExportGoesRoundAHole(t *testing.T) {
	g := hundredDeadLetters(t)
	restartRotten(t, g)
	export, err := g.Ops.Export(t.Context(), wire.Export{Filter: wire.Filter{Source: "src"}})
	check(t, err)
	var out bytes.Buffer
	check(t, export(t.Context(), &out))
	g.Await("the healing", func() bool { return !g.Store.Healing().Busy })
	status, err := g.Ops.Status(t.Context())
	check(t, err)
	if lines := int64(bytes.Count(out.Bytes(), []byte("\n"))); len(status.Holes) != 1 || lines < 85 || lines+status.Holes[0].Events != 100 {
		t.Errorf("%d lines were exported, and the holes are %+v", lines, status.Holes)
	}
}

func TestJobEndsThoughItsDeliveriesAreLost(t *testing.T) {
	g := hundredDeadLetters(t)
	job, err := g.Ops.Submit(t.Context(), wire.Submission{Kind: wire.Retry, Filter: wire.Filter{State: wire.Dead}, Rate: new(1.0)})
	check(t, err)
	restartRotten(t, g)
	g.Run(time.Second, "the job", func() bool {
		job, err = g.Ops.Job(t.Context(), job.ID)
		return err != nil || job.State == wire.JobDone
	})
	check(t, err)
	if losses := g.Store.Losses(); len(losses) != 1 || job.Skipped != losses[0].Events || job.Delivered != 100-job.Skipped {
		t.Errorf("the job is %+v, and the losses %+v", job, losses)
	}
}
