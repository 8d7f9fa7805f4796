package ops

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"errors"
	"io"
	"unicode/utf8"

	"holdfast/internal/wire"
)

// holdsText reports whether r holds UTF-8 alone, and so which form writeBytes must give it.
func holdsText(r io.Reader) (bool, error) {
	text := true
	err := eachPiece(r, func(piece []byte) error {
		text = text && utf8.Valid(piece)
		return nil
	})
	return text, err
}

// writeBytes writes what r holds as the JSON of wire.Bytes, without holding all of it.
func writeBytes(w io.Writer, r io.Reader, isText bool) error {
	write := func(text string) error {
		_, err := io.WriteString(w, text)
		return err
	}
	if !isText {
		if err := write(`{"base64":"`); err != nil {
			return err
		}
		encoder := base64.NewEncoder(base64.StdEncoding, w)
		if _, err := io.Copy(encoder, r); err != nil {
			return err
		}
		return errors.Join(encoder.Close(), write(`"}`))
	}
	if err := write(`"`); err != nil {
		return err
	}
	err := eachPiece(r, func(piece []byte) error {
		quoted, err := wire.Bytes(piece).MarshalJSON()
		if quoted = bytes.TrimSpace(quoted); err == nil {
			_, err = w.Write(quoted[1 : len(quoted)-1])
		}
		return err
	})
	if err != nil {
		return err
	}
	return write(`"`)
}

// eachPiece calls use with all that r holds, in pieces that split no character.
func eachPiece(r io.Reader, use func([]byte) error) error {
	pieces := bufio.NewScanner(r)
	pieces.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		end := len(data)
		for start := end - 1; !atEOF && start >= max(end-utf8.UTFMax, 0); start-- {
			if utf8.RuneStart(data[start]) {
				end = start
				break
			}
		}
		if end == 0 {
			return 0, nil, nil
		}
		return end, data[:end], nil
	})
	for pieces.Scan() && pieces.Err() == nil {
		if err := use(pieces.Bytes()); err != nil {
			return err
		}
	}
	return pieces.Err()
}
