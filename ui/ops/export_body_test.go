package ops

import (
	"bytes"
	"strings"
	"testing"
	"testing/iotest"

	"holdfast/internal/wire"
)

func TestWriteBytesAgreesWithMarshal(t *testing.T) {
	long := strings.Repeat("a€\"😀\n<\u2028", 5000)
	for _, text := range []string{"", "a", "€", long, long + "\xff", "\xe2\x82", strings.Repeat("\x80", 9000)} {
		want, _ := wire.Bytes(text).MarshalJSON()
		isText, err := holdsText(iotest.OneByteReader(strings.NewReader(text)))
		var got bytes.Buffer
		if err == nil {
			err = writeBytes(&got, strings.NewReader(text), isText)
		}
		if err != nil || !bytes.Equal(got.Bytes(), bytes.TrimSpace(want)) {
			t.Errorf("%.20q became %.40s, %v", text, got.Bytes(), err)
		}
	}
}
