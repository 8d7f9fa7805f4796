package payload

import (
	"io"
	"strings"

	"holdfast/internal/phrase"
)

const smallText = 256 << 10

// A decoder can take megabytes, so few run at once. Large texts have turns of
// their own, so that a flood of bombs does not hold up ordinary bodies.
var (
	smallTurns = make(chan struct{}, 4)
	largeTurns = make(chan struct{}, 1)
)

// opener puts a decoder on a stream.
type opener func(io.Reader) (io.ReadCloser, error)

// expand decodes data, which is in the named format, to at most limit bytes.
// A large text is measured before it is kept, so a bomb takes no memory.
func expand(data, format string, open opener, limit int64) (string, error) {
	run := func(w io.Writer, most int64) (int64, error) {
		decoder, err := open(strings.NewReader(data))
		if err != nil {
			return 0, err
		}
		defer decoder.Close()
		return io.CopyBuffer(w, io.LimitReader(decoder, most+1), make([]byte, min(4*len(data)+512, 32<<10)))
	}
	var text strings.Builder
	size, err := func() (int64, error) {
		defer takeTurn(smallTurns)()
		return run(&text, min(limit, smallText))
	}()
	if err == nil && size > smallText {
		text.Reset()
		defer takeTurn(largeTurns)()
		if size, err = run(io.Discard, limit); err == nil && size <= limit {
			text.Grow(int(size))
			_, err = run(&text, size)
		}
	}
	switch {
	case err != nil:
		return "", decodeError("the body is not valid " + format)
	case size > limit:
		return "", TooLargeError(limit)
	}
	return text.String(), nil
}

func takeTurn(turns chan struct{}) (end func()) {
	turns <- struct{}{}
	return func() { <-turns }
}

// TooLargeError says that a body grows past a limit, in bytes, in being decoded.
type TooLargeError int64

func (e TooLargeError) Error() string {
	return "the body is over " + phrase.Size(int64(e)) + " once decoded"
}
