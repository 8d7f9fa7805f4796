package cli

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"holdfast/internal/phrase"
	"holdfast/internal/webhook"
)

const (
	byteOrderMark = "\ufeff"
	// headRoom is what a saved request may take besides its body.
	headRoom = 1 << 20
)

var errNoRequestLine = errors.New("it does not begin with a request line such as POST /in/github HTTP/1.1")

// savedRequest is an HTTP request that was read from a file.
type savedRequest struct {
	webhook.Request
	unframed bool // nothing but the file's end says where the body ends
}

// parseSaved reads a request as people save them, with either line ending, any version or none, and perhaps no
// Content-Length. http.ReadRequest refuses those or drops their bodies, and loses the headers' order and case.
// A target that is a whole URL loses publicURL, or else its scheme and host.
func parseSaved(file []byte, publicURL string) (r savedRequest, err error) {
	if bytes.HasPrefix(file, []byte{0xff, 0xfe}) || bytes.HasPrefix(file, []byte{0xfe, 0xff}) {
		return r, errors.New("it is UTF-16, which changes the body's bytes; save it as it was sent")
	}
	line, rest := cutLine(bytes.TrimLeft(bytes.TrimPrefix(file, []byte(byteOrderMark)), " \t\r\n"))
	const requestLine = `^([A-Z]+)[ \t]+((?i:https?)://[^/?\s]+|/)(\S*)(?:[ \t]+HTTP/[\d.]+)?[ \t]*$`
	parts := regexp.MustCompile(requestLine).FindStringSubmatch(line)
	if parts == nil {
		return r, errNoRequestLine
	}
	target := parts[3]
	if under, ok := strings.CutPrefix(parts[2]+target, publicURL+"/"); ok {
		target = "/" + under
	} else if parts[2] == "/" || !strings.HasPrefix(target, "/") {
		target = "/" + target
	}
	r.Method = parts[1]
	r.Path, r.Query, _ = strings.Cut(target, "?")
	for start := len(rest); ; {
		if line, rest = cutLine(rest); strings.TrimSpace(line) == "" {
			return r, r.setBody(rest)
		}
		name, value, ok := strings.Cut(line, ":")
		switch last := len(r.Headers) - 1; {
		case start-len(rest) > maxHead:
			return r, fmt.Errorf("its headers are over the limit of %s", phrase.Size(maxHead))
		case last >= 0 && (line[0] == ' ' || line[0] == '\t'):
			r.Headers[last].Value = strings.TrimSpace(r.Headers[last].Value + " " + strings.TrimSpace(line))
		case !ok || name == "" || strings.ContainsAny(name, " \t\"{"):
			return r, fmt.Errorf("the line after %s is not a header; an empty line goes before the body",
				phrase.Count(last+1, "header"))
		default:
			r.Headers = append(r.Headers, webhook.Header{Name: name, Value: strings.Trim(value, " \t")})
		}
	}
}

// maxHead is the most that the ingest listener takes.
const maxHead = 64 << 10

func cutLine(text []byte) (line string, rest []byte) {
	first, rest, _ := bytes.Cut(text, []byte("\n"))
	return strings.TrimSuffix(string(first), "\r"), rest
}

func (r *savedRequest) setBody(rest []byte) (err error) {
	if strings.Contains(strings.ToLower(r.Headers.Get("Transfer-Encoding")), "chunked") {
		// Tools that show a request often join its chunks and keep the header.
		if line, _ := cutLine(rest); chunkSize(line) >= 0 {
			r.Body, err = joinChunks(rest)
			return err
		}
	}
	written, framed := r.Headers.Lookup("Content-Length")
	if !framed {
		r.Body, r.unframed = rest, true
		return nil
	}
	length, err := strconv.Atoi(written)
	if err != nil || length < 0 {
		return errors.New("its Content-Length is not a number")
	}
	if len(rest) < length || len(bytes.TrimSpace(rest[length:])) > 0 {
		return fmt.Errorf("its Content-Length is %d and its body has %d bytes: the body was cut, edited or given "+
			"other line endings. Without that header the body is checked as it stands", length, len(rest))
	}
	r.Body = rest[:length]
	return nil
}

// chunkSize is negative for a line that does not start a chunk.
func chunkSize(line string) int {
	digits, _, _ := strings.Cut(line, ";")
	n, err := strconv.ParseUint(strings.TrimSpace(digits), 16, 31)
	if err != nil {
		return -1
	}
	return int(n)
}

func joinChunks(rest []byte) (body []byte, err error) {
	for {
		line, data := cutLine(rest)
		n := chunkSize(line)
		if n == 0 {
			return body, nil
		}
		if n < 0 || n > len(data) {
			return nil, errors.New("its chunked body is cut short")
		}
		body = append(body, data[:n]...)
		if line, rest = cutLine(data[n:]); line != "" {
			return nil, errors.New("a chunk of its body is longer than its size says")
		}
	}
}
