package router

import (
	"fmt"
	"testing"
)

func TestFind(t *testing.T) {
	table := Table[int]{
		{"GET", "/jobs", 1}, {"POST", "/jobs", 2}, {"GET", "/jobs/{id}", 3}, {"POST", "/jobs/{id}/pause", 4},
	}
	for _, c := range []struct{ method, path, want string }{
		{"POST", "/jobs", `2 "" []`},
		{"HEAD", "/jobs", `0 "" [GET POST]`},
		{"GET", "/jobs/a%2Fb", `3 "a%2Fb" []`},
		{"GET", "/jobs/pause", `3 "pause" []`},
		{"GET", "/jobs/", `3 "" []`},
		{"POST", "/jobs/a/pause", `4 "a" []`},
		{"GET", "/jobs/a/pause", `0 "" [POST]`},
		{"POST", "/jobs/a/b/pause", `0 "" []`},
		{"POST", "/jobs/a/pause/", `0 "" []`},
		{"GET", "/Jobs", `0 "" []`},
	} {
		handler, variable, others := table.Find(c.method, c.path)
		if got := fmt.Sprintf("%d %q %v", handler, variable, others); got != c.want {
			t.Errorf("%s %s: got %s, want %s", c.method, c.path, got, c.want)
		}
	}
}
