package provider

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// keyParser turns a secret into a key. Its errors complete the phrase "the secret …" and never quote it.
type keyParser func(secret string) (*key, error)

func (p *profile) newKey(secret string) (*key, error) {
	if strings.TrimSpace(secret) == "" {
		return nil, errors.New("is empty")
	}
	k, err := p.parseKey(secret)
	if err != nil {
		return nil, err
	}
	k.secret = secret
	return k, nil
}

func textKey(secret string) (*key, error) { return &key{material: []byte(secret)}, nil }

// textKeyExcept refuses the provider's other credentials, which are easily pasted by mistake.
func textKeyExcept(wanted string, wrongPrefixes ...string) keyParser {
	return func(secret string) (*key, error) {
		for _, prefix := range wrongPrefixes {
			if strings.HasPrefix(secret, prefix) {
				return nil, fmt.Errorf("looks like an API key or an ID; use %s", wanted)
			}
		}
		return textKey(secret)
	}
}

func twitchKey(secret string) (*key, error) {
	if len(secret) < 10 || len(secret) > 100 {
		return nil, errors.New("must be 10 to 100 characters long for Twitch")
	}
	return textKey(secret)
}

func hexKey(secret string) (*key, error) {
	material, err := hex.DecodeString(strings.TrimSpace(secret))
	if err != nil {
		return nil, errors.New("must be the HMAC key in hex digits, as the provider shows it")
	}
	return &key{material: material}, nil
}

func decodeBase64(text string) ([]byte, error) {
	return base64.RawStdEncoding.DecodeString(strings.TrimRight(strings.TrimSpace(text), "="))
}

func standardKey(secret string) (*key, error) {
	secret = strings.TrimSpace(secret)
	if text, public := strings.CutPrefix(secret, "whpk_"); public {
		material, err := decodeBase64(text)
		if err != nil || len(material) != ed25519.PublicKeySize {
			return nil, errors.New("starts with whpk_, so the rest must be the base64 of a 32-byte public key")
		}
		return &key{kind: publicKey, material: material}, nil
	}
	material, err := decodeBase64(strings.TrimPrefix(secret, "whsec_"))
	if err != nil || len(material) == 0 {
		return nil, errors.New("must be whsec_ followed by base64, as Standard Webhooks secrets are")
	}
	return &key{material: material}, nil
}

func gitlabKey(secret string) (*key, error) {
	if strings.HasPrefix(strings.TrimSpace(secret), "whsec_") {
		return standardKey(secret)
	}
	return tokenKey(secret)
}

func discordKey(secret string) (*key, error) {
	material, err := hex.DecodeString(strings.TrimSpace(secret))
	if err != nil || len(material) != ed25519.PublicKeySize {
		return nil, errors.New("must be the Discord application's public key: 64 hex digits")
	}
	return &key{kind: publicKey, material: material}, nil
}

func sendgridKey(secret string) (*key, error) {
	der, _ := decodeBase64(secret) // what is not base64 fails to parse below
	if block, _ := pem.Decode([]byte(secret)); block != nil {
		der = block.Bytes
	}
	parsed, _ := x509.ParsePKIXPublicKey(der)
	public, ok := parsed.(*ecdsa.PublicKey)
	if !ok || public.Curve != elliptic.P256() {
		return nil, errors.New("must be SendGrid's verification key: a P-256 public key in base64, starting MFkw")
	}
	return &key{kind: publicKey, ecdsa: public}, nil
}

func newToken(secret string) *key {
	sum := sha256.Sum256([]byte(secret))
	spelled := spell(secret, bearerOrPlain.decode(secret))
	return &key{kind: bareToken, secret: secret, material: sum[:], spellings: spelled}
}

func tokenKey(secret string) (*key, error) {
	if strings.ContainsFunc(secret, isControl) {
		return nil, errors.New("holds a line break or another control character, which no request can carry")
	}
	return newToken(secret), nil
}

func telegramKey(secret string) (*key, error) {
	if !regexp.MustCompile(`^[\w-]{1,256}$`).MatchString(secret) {
		return nil, errors.New("must be the secret_token given to setWebhook, not the bot's token: " +
			"up to 256 letters, digits, _ and -")
	}
	return tokenKey(secret)
}

func basicKey(secret string) (*key, error) {
	if !strings.Contains(secret, ":") || secret == ":" {
		return nil, errors.New(`must read "user:password"`)
	}
	k, err := tokenKey(secret)
	if err == nil {
		k.spellings = spellPair(secret)
	}
	return k, err
}
