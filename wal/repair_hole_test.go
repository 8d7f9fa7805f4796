package wal

import (
	"bytes"
	"fmt"
	"testing"
)

func TestLostWriteIsAHoleOnlyIfItMayHaveHeldARequest(t *testing.T) {
	for text, hole := range map[string]bool{"a-note": false, "later0": true} {
		dir := t.TempDir()
		crash(t, dir, func(g *rig) {
			g.add("first", nil)
			g.ok(g.Save(Records[string]("test").Put("key", "a-note")))
			for i := range 10 {
				g.add(fmt.Sprint("later", i), nil)
			}
		})
		harmLastLog(t, dir, func(data []byte) []byte { return bytes.ReplaceAll(data, []byte(text), []byte("spoilt")) })
		if done, err := Repair(t.Context(), Options{Dir: dir}); err != nil || !done.Writes || done.Hole() != hole {
			t.Errorf("with %s lost, Repair returned %+v, %v", text, done, err)
		}
	}
}
