package payload

import (
	"fmt"
	"io"
	"mime"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
	brotli "github.com/molecule-man/go-brrr"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"holdfast/internal/webhook"
)

const (
	maxCodings    = 3
	maxZstdWindow = 8 << 20 // RFC 9659
	byteOrderMark = "\ufeff"
)

// decodeError says why an encoding or charset could not be undone.
type decodeError string

func (e decodeError) Error() string { return string(e) }

// decoded is a body on its way from bytes to text.
type decoded struct {
	media
	bytes string // without the Content-Encoding
	text  string // and without the charset, unless each part has its own
}

func decode(r *webhook.Request, limit int64) (d decoded, err error) {
	d.media = parseMedia(r.Headers.Get("Content-Type"))
	d.bytes, err = decompress(r, limit)
	if d.text = d.bytes; err == nil && (d.kind != multipartType || startsLikeJSON(d.bytes)) {
		d.text, err = toUTF8(d.bytes, d.charset, limit)
	}
	return d, err
}

// media is what a Content-Type declares.
type media struct{ kind, charset, boundary string }

func parseMedia(contentType string) media {
	switch contentType { // the usual ones, without the cost of parsing
	case "", "application/json", "application/json; charset=utf-8":
		return media{}
	}
	kind, parameters, _ := mime.ParseMediaType(contentType) // what does not parse declares nothing
	return media{kind, parameters["charset"], parameters["boundary"]}
}

// decompress returns the body as it came if it fails.
func decompress(r *webhook.Request, limit int64) (string, error) {
	sent := asString(r.Body)
	var codings []string
	for _, h := range r.Headers {
		if !h.Is("Content-Encoding") || sent == "" {
			continue
		}
		for coding := range strings.SplitSeq(strings.ToLower(h.Value), ",") {
			// Some HTTP libraries put the charset in this header.
			if coding = strings.TrimSpace(coding); coding != "" && coding != "identity" && coding != "utf-8" {
				codings = append(codings, coding)
			}
		}
	}
	if len(codings) > maxCodings {
		return sent, decodeError(fmt.Sprintf("the body has over %d content encodings", maxCodings))
	}
	data := sent
	for _, coding := range slices.Backward(codings) {
		open := decompressor(coding)
		if open == nil {
			return sent, decodeError(fmt.Sprintf("the body's Content-Encoding, %.40q, is not known", coding))
		}
		var err error
		if data, err = expand(data, coding, open, limit); err != nil {
			return sent, err
		}
	}
	return data, nil
}

func decompressor(coding string) opener {
	switch coding {
	case "gzip", "x-gzip":
		return func(r io.Reader) (io.ReadCloser, error) { return gzip.NewReader(r) }
	case "deflate":
		return zlib.NewReader
	case "br":
		return func(r io.Reader) (io.ReadCloser, error) { return brotli.NewReader(r), nil }
	case "zstd":
		return func(r io.Reader) (io.ReadCloser, error) {
			d, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
			if err != nil {
				return nil, err
			}
			return d.IOReadCloser(), nil
		}
	}
	return nil
}

// toUTF8 returns data as it is if it fails. As on the web, a byte order mark outranks the charset.
func toUTF8(data, charset string, limit int64) (string, error) {
	if text, marked := strings.CutPrefix(data, byteOrderMark); marked {
		return text, nil
	}
	if strings.HasPrefix(data, "\xff\xfe") || strings.HasPrefix(data, "\xfe\xff") {
		charset = "utf-16"
	}
	if charset == "" || data == "" {
		return data, nil
	}
	declared, err := htmlindex.Get(charset)
	switch {
	case err != nil || declared == encoding.Replacement:
		return data, decodeError(fmt.Sprintf("the body's charset, %.40q, is not known", charset))
	case declared == unicode.UTF8:
		return data, nil
	}
	text, err := expand(data, charset, func(r io.Reader) (io.ReadCloser, error) {
		return io.NopCloser(transform.NewReader(r, unicode.BOMOverride(declared.NewDecoder()))), nil
	}, limit)
	if err != nil {
		return data, err
	}
	return text, nil
}
