//go:build linux

// Bench measures a built Holdfast from the outside, on loopback, beside the floor:
// a server that does only what no durable gateway can skip. It runs on Linux.
//
//	go run ./internal/testkit/bench [flags] [SUITE...]
package main

import (
	"flag"
	"fmt"
	"log"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

type bench struct {
	binary string
	dir    string // for data folders
	rounds int
	corpus string
	stored int
}

var suites = map[string]func(*bench){
	"core":     (*bench).core,
	"long":     (*bench).long,
	"recovery": (*bench).recovery,
	"shapes":   (*bench).shapes,
	"scale":    (*bench).scale,
	"backlog":  (*bench).backlog,
	"hostile":  (*bench).hostile,
	"relay":    (*bench).relay,
	"tail":     (*bench).tail,
}

func main() {
	log.SetFlags(0)
	var b bench
	flag.StringVar(&b.binary, "binary", "", "the `FILE` to measure; by default this checkout is built")
	flag.StringVar(&b.dir, "dir", "", "a `FOLDER` on a real disk; by default the temporary one")
	flag.IntVar(&b.rounds, "rounds", 3, "how often to alternate with the floor; the median counts")
	flag.StringVar(&b.corpus, "corpus", "", "a `FOLDER` of .json bodies, for one more run of the core suite")
	flag.IntVar(&b.stored, "stored", 1_000_000, "how many requests the scale suite stores")
	floorDir := flag.String("floor", "", "be the floor, with its file in this `FOLDER`")
	flag.Parse()
	if *floorDir != "" {
		log.Fatal(serveFloor(*floorDir))
	}
	names := flag.Args()
	if len(names) == 0 {
		names = []string{"core", "recovery"}
	}
	for _, name := range names {
		if suites[name] == nil {
			log.Fatalf("no suite %q; there are %v", name, slices.Sorted(maps.Keys(suites)))
		}
	}

	b.dir = must(os.MkdirTemp(b.dir, "holdfast-bench"))
	defer os.RemoveAll(b.dir)
	if b.binary == "" {
		b.binary = filepath.Join(b.dir, "holdfast")
		build := exec.Command("go", "build", "-o", b.binary, "holdfast")
		build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
		check(build.Run())
	}
	for _, name := range names {
		fmt.Printf("\n%s\n", name)
		suites[name](&b)
	}
}

// check panics, so that the deferred calls end the processes and remove the folders.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func report(name, format string, args ...any) {
	fmt.Printf("  %-34s %s\n", name, fmt.Sprintf(format, args...))
}

func median(values []float64) float64 { return quantile(values, 0.5) }

func quantile(values []float64, q float64) float64 {
	if len(values) == 0 {
		return 0
	}
	return slices.Sorted(slices.Values(values))[int(q*float64(len(values)-1))]
}
