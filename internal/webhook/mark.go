package webhook

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
)

// testHeader marks an event that an operator made up, which proves nothing about the provider.
const testHeader = "Holdfast-Test"

// MarkAsTest takes a key that no stranger has: see config.Source.TestKey.
func (r *Request) MarkAsTest(key string) {
	r.Headers = append(r.Headers, Header{Name: testHeader, Value: r.testMark(key)})
}

// HasTestMark reports whether r says that it is a test, which a stranger can too.
func (r *Request) HasTestMark() bool {
	_, marked := r.Headers.Lookup(testHeader)
	return marked
}

// IsTest reports whether r was marked with the key, which is asked for only if r has a mark.
func (r *Request) IsTest(key func() string) bool {
	mark, marked := r.Headers.Lookup(testHeader)
	return marked && hmac.Equal([]byte(mark), []byte(r.testMark(key())))
}

func (r *Request) testMark(key string) string {
	// The key is derived, so that a mark is no provider's signature of anything.
	derived := sha256.Sum256([]byte("holdfast test event\x00" + key))
	mac := hmac.New(sha256.New, derived[:])
	mac.Write(r.Body)
	return hex.EncodeToString(mac.Sum(nil))
}
