package pull

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/valyala/fasthttp"

	"holdfast/scheduler/transport"
)

const (
	replyPath = "settle"

	defaultBatch = 10
	maxBatch     = 1000
	// batchBytes bounds a batch of several deliveries, so that a slow link carries it within the lease.
	batchBytes = 1 << 20

	defaultWait = 20 * time.Second
	maxWait     = time.Minute
	// minWait gives the lane time to read a backlog from disk, even for wait=0.
	minWait = 250 * time.Millisecond

	maxReasonRunes = 200
	maxDelay       = 365 * 24 * time.Hour
)

// answers is the body of a request.
type answers struct {
	Ack     []string  `json:"ack,omitempty"`
	Decline []decline `json:"decline,omitempty"`
	Refuse  []refusal `json:"refuse,omitempty"`
}

type refusal struct {
	Lease  string `json:"lease"`
	Reason string `json:"reason,omitempty"`
}

type decline struct {
	refusal
	DelaySeconds float64 `json:"delay,omitempty"`
}

const answersShape = `the body must be empty or like {"ack": [LEASE], "decline": [{"lease": LEASE, "delay": ` +
	`SECONDS, "reason": TEXT}], "refuse": [{"lease": LEASE, "reason": TEXT}]}`

func parseAnswers(body []byte) (answers, error) {
	var a answers
	if body = bytes.TrimSpace(body); len(body) == 0 {
		return a, nil
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&a); err != nil || decoder.InputOffset() != int64(len(body)) {
		return a, errors.New(answersShape)
	}
	for _, d := range a.Decline {
		if d.DelaySeconds < 0 || d.DelaySeconds > maxDelay.Seconds() {
			return a, fmt.Errorf("delay must be from 0 to %.0f seconds", maxDelay.Seconds())
		}
	}
	return a, nil
}

// results yields what each answer means for the attempt under its lease.
func (a *answers) results(yield func(lease string, result transport.Result)) {
	for _, lease := range a.Ack {
		yield(lease, transport.Result{})
	}
	for _, d := range a.Decline {
		yield(d.Lease, transport.Result{Failure: transport.Declined, Detail: tidyReason(d.Reason),
			RetryAfter: seconds(d.DelaySeconds)})
	}
	for _, r := range a.Refuse {
		yield(r.Lease, transport.Result{Failure: transport.Refused, Detail: tidyReason(r.Reason)})
	}
}

// tidyReason makes the other side's words one short, printable line.
func tidyReason(reason string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, fmt.Sprintf("%.*s", maxReasonRunes, reason))
}

func seconds(n float64) time.Duration { return time.Duration(n * float64(time.Second)) }

// ask is the query of a poll.
type ask struct {
	max     int
	wait    time.Duration
	maxBody int64
}

func parseAsk(query *fasthttp.Args) (ask, error) {
	a := ask{max: defaultBatch, wait: defaultWait, maxBody: math.MaxInt64}
	for key, value := range query.All() {
		var err error
		switch string(key) {
		case "max":
			if a.max, err = strconv.Atoi(string(value)); err != nil || a.max < 1 || a.max > maxBatch {
				return a, fmt.Errorf("max must be a whole number from 1 to %d", maxBatch)
			}
		case "wait":
			n, err := strconv.ParseFloat(string(value), 64)
			if inRange := n >= 0 && n <= maxWait.Seconds(); err != nil || !inRange {
				return a, fmt.Errorf("wait must be a number of seconds from 0 to %.0f", maxWait.Seconds())
			}
			a.wait = max(seconds(n), minWait)
		case "max_body":
			if a.maxBody, err = strconv.ParseInt(string(value), 10, 64); err != nil || a.maxBody < 1 {
				return a, errors.New("max_body must be a whole number of bytes, 1 or more")
			}
		default:
			return a, errors.New("the query takes only max, wait and max_body")
		}
	}
	return a, nil
}
