package engine

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
)

// witnessFile lies beside the store's folder, so that it outlives that. In it the owner
// notes how far the store has got: a line of JSON, and a line with its checksum.
const witnessFile = "witness"

func withChecksum(line []byte) []byte {
	return fmt.Appendf(nil, "%s\n%08x\n", line, crc32.Checksum(line, castagnoli))
}

// ReadWitness returns nil if there is none to go by, and an error if there is one that cannot be read.
func ReadWitness[W any](e *Engine) (*W, error) {
	encoded, err := readFile(e.FS, e.path(witnessFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	line, _, _ := bytes.Cut(encoded, []byte("\n"))
	var w W
	if !bytes.Equal(encoded, withChecksum(line)) || json.Unmarshal(line, &w) != nil {
		return nil, fmt.Errorf("%s has a bad checksum", e.path(witnessFile))
	}
	return &w, nil
}

// WriteWitness replaces the witness. A failure leaves the earlier one.
func WriteWitness[W any](e *Engine, w W) error {
	line, err := json.Marshal(w)
	if err != nil {
		return err
	}
	return replaceFile(e.FS, e.path(witnessFile), withChecksum(line))
}

// FoundEmptyLog reports whether Open found the newest WAL empty or missing, as no closed one is.
func (e *Engine) FoundEmptyLog() bool { return e.emptyLog }
