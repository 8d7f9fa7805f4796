package console_test

import (
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"holdfast/internal/event"
	"holdfast/internal/webhook"
	"holdfast/wal"
)

// fill stores n more requests, whose one delivery each is finished.
func (s *site) fill(n int) {
	var left atomic.Int64
	left.Store(int64(n))
	var writers sync.WaitGroup
	for range 256 {
		writers.Go(func() {
			for i := left.Add(-1); i >= 0; i = left.Add(-1) {
				id := fmt.Sprint("evt_", n, "_", i)
				err := s.Store.Append(&event.Request{
					Request: webhook.Request{Method: "POST", Path: "/in/github", Body: []byte(`{"id":"` + id + `"}`)},
					State:   event.Accepted, Source: "github", ReceivedAt: s.Clock.Now(), EventID: id,
					EventType: "push",
					Routes:    []event.Route{{Connection: "main", Destination: "app", Filtered: true}},
				}, wal.Admission{DedupeKeys: []string{id}, DedupeWindow: time.Hour})
				if err != nil {
					s.t.Error(err)
					return
				}
			}
		})
	}
	writers.Wait()
}

// BenchmarkAppendUnderTail stores requests as fast as it can, alone and while a tail asks as often as it is told to.
func BenchmarkAppendUnderTail(b *testing.B) {
	for _, tail := range []bool{false, true} {
		b.Run(fmt.Sprint("tail=", tail), func(b *testing.B) {
			s := loggedIn(b)
			var filling sync.WaitGroup
			defer filling.Wait()
			done := make(chan struct{})
			b.ResetTimer()
			filling.Go(func() {
				s.fill(b.N)
				close(done)
			})
			for from := ""; tail; {
				poll := s.do("GET", "/tail?from="+from, nil, "Holdfast-Poll", "1")
				from = poll.find(`data-from="(\w+)"`)
				wait, err := time.ParseDuration(poll.header.Get("Holdfast-Poll") + "ms")
				check(b, err)
				select {
				case <-done:
					return
				case <-time.After(wait):
				}
			}
		})
	}
}

func BenchmarkPages(b *testing.B) {
	s := loggedIn(b)
	oldest := s.deadLetters(200)[0]
	stored := 0
	for _, size := range []int{10_000, 1_000_000} {
		s.fill(size - stored)
		stored = size
		for _, path := range append(pages(), "/tail", "/requests/"+oldest.String(), "/find?q=evt_10000_7",
			"/deliveries?state=dead", "/confirm?kind=retry&state=dead", "/requests?contains=absent") {
			b.Run(strconv.Itoa(size)+path, func(b *testing.B) {
				for b.Loop() {
					if a := s.get(path); a.status >= 400 {
						b.Fatal(a.text())
					}
				}
			})
		}
	}
}
