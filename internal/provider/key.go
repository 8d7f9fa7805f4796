package provider

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/hmac"
	_ "crypto/sha1" // registers crypto.SHA1, which Twilio signs with
	"crypto/sha256"
	"crypto/sha512"
	"hash"
	"sync"
)

type keyKind uint8

const (
	sharedKey keyKind = iota // keys an HMAC
	bareToken                // is sent as it is
	publicKey                // verifies and cannot sign
)

// key is one secret, decoded and ready for use.
type key struct {
	kind   keyKind
	secret string // as configured
	// material is the HMAC key, the SHA-256 of a bare token, or an Ed25519 public key.
	material  []byte
	spellings spellings // of a bare token
	ecdsa     *ecdsa.PublicKey
	macs      [crypto.SHA512 + 1]sync.Pool // of *mac, by algorithm
}

// mac is a keyed HMAC state with room for its result.
type mac struct {
	hash.Hash
	sum [sha512.Size]byte
}

// digest returns the HMAC of the signed string, in buf.
func (k *key) digest(buf *[sha512.Size]byte, t template, m *message) []byte {
	pool := &k.macs[m.algorithm]
	state, pooled := pool.Get().(*mac)
	if !pooled {
		state = &mac{Hash: hmac.New(m.algorithm.New, k.material)}
	}
	state.Reset()
	t.write(state.Hash, m)
	n := copy(buf[:], state.Sum(state.sum[:0]))
	pool.Put(state)
	return buf[:n]
}

// fits reports whether signature has a length that k could verify.
func (k *key) fits(signature []byte, algorithm crypto.Hash) bool {
	switch {
	case k.ecdsa != nil:
		return len(signature) > 0 && signature[0] == 0x30 // an ASN.1 sequence
	case k.kind == publicKey:
		return len(signature) == ed25519.SignatureSize
	}
	return len(signature) == algorithm.Size()
}

func (k *key) verifyPublic(t template, m *message, signature []byte) bool {
	if k.ecdsa != nil {
		h := sha256.New()
		t.write(h, m)
		return ecdsa.VerifyASN1(k.ecdsa, h.Sum(nil), signature)
	}
	var signed bytes.Buffer
	signed.Grow(len(m.id) + len(m.timestamp) + len(m.body) + len(t))
	t.write(&signed, m)
	return ed25519.Verify(k.material, signed.Bytes(), signature)
}

// isToken compares hashes, so that timing gives away not even the token's length.
func (k *key) isToken(presented string) bool {
	sum := sha256.Sum256(asBytes(presented))
	return k.kind == bareToken && hmac.Equal(sum[:], k.material)
}
