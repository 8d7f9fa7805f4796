package provider

import (
	"crypto"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"holdfast/internal/webhook"
)

// Adyen's payment webhooks sign eight fields of each item, inside the body.
const (
	adyenItems = "notificationItems"
	adyenItem  = "NotificationRequestItem"
)

// pick walks the object at c and has read consume the value of each of the given
// keys. It refuses a key that is repeated or differs only in case: the
// destination's parser might then read another value than the one verified.
func pick(c *cursor, read func(index int), keys ...string) {
	var seen uint
	for more := c.enter('{'); more; more = c.next('}') {
		found := c.key()
		switch i := slices.IndexFunc(keys, func(key string) bool { return strings.EqualFold(key, found) }); {
		case i < 0:
			c.skip()
		case keys[i] != found || seen&(1<<i) != 0:
			*c = cursor{broken: true}
		default:
			seen |= 1 << i
			read(i)
		}
	}
}

// readAdyenItem returns the signed string and the signature of the list's element at c.
func readAdyenItem(c *cursor) (m message, ok bool) {
	const amount, additionalData = 4, 5
	m, isObject := message{algorithm: crypto.SHA256}, false
	var signed [8]string
	readField := func(i int) {
		switch i {
		case amount:
			pick(c, func(i int) { signed[amount+i] = c.value().String() }, "value", "currency")
		case additionalData:
			for more := c.enter('{'); more; more = c.next('}') {
				if key, raw := c.key(), c.skip(); key == "hmacSignature" && m.signatures == "" {
					m.signatures = gjson.Parse(raw).Str
				}
			}
		default:
			signed[i] = c.value().String()
		}
	}
	pick(c, func(int) {
		isObject = c.peek() == '{'
		// In the order of signing, where the amount takes two places.
		pick(c, readField, "pspReference", "originalReference", "merchantAccountCode", "merchantReference",
			"amount", "additionalData", "eventCode", "success")
	}, adyenItem)
	m.body = strings.Join(signed[:], ":")
	return m, isObject && !c.broken
}

// verifyItems requires at least one item, and a good signature on each.
func (s *scheme) verifyItems(req *webhook.Request, keys []*key) proof {
	found := proof{reason: SignatureMissing}
	if !looksLikeJSON(req.Body) {
		return found
	}
	c, secret, refused := &cursor{rest: asString(req.Body)}, -1, false
	pick(c, func(int) {
		for more := c.enter('['); more; more = c.next(']') {
			m, ok := readAdyenItem(c)
			switch {
			case !ok:
				found = proof{reason: SignatureMalformed}
			case m.signatures == "":
				found = proof{reason: SignatureMissing}
			default:
				found = s.match(keys, &m)
			}
			if refused = found.reason != ""; refused {
				*c = cursor{} // nothing further can change that
				return
			}
			// Of several secrets in one batch, report the one furthest down the list: it is still in use.
			secret = max(secret, found.secret)
		}
	}, adyenItems)
	if !refused && (c.broken || c.peek() != 0) {
		return proof{reason: SignatureMalformed}
	}
	found.secret = secret
	return found
}

// signItems gives out a new body in which k has signed each item, and reports whether there were any.
func (s *scheme) signItems(out *webhook.Request, k *key) bool {
	list := jsonValue(out.Body, adyenItems)
	if !list.IsArray() {
		return false
	}
	var signed []byte
	copied := 0
	list.ForEach(func(_, element gjson.Result) bool {
		if m, ok := readAdyenItem(&cursor{rest: element.Raw}); ok {
			signed = append(signed, out.Body[copied:element.Index]...)
			signed = append(signed, setJSON(element.Raw, quoteJSON(s.compute(k, &m)), adyenItem, "additionalData", "hmacSignature")...)
			copied = element.Index + len(element.Raw)
		}
		return true
	})
	if copied > 0 {
		out.Body = append(signed, out.Body[copied:]...)
	}
	return copied > 0
}

// setJSON returns document with the raw value under keys, and every other byte as it was.
func setJSON(document, raw string, keys ...string) string {
	if len(keys) == 0 {
		return raw
	}
	if old := gjson.Get(document, gjson.Escape(keys[0])); old.Exists() {
		return document[:old.Index] + setJSON(old.Raw, raw, keys[1:]...) + document[old.Index+len(old.Raw):]
	}
	member := quoteJSON(keys[0]) + ":" + setJSON("", raw, keys[1:]...)
	space, members, isObject := strings.Cut(document, "{")
	switch {
	case !isObject || strings.TrimSpace(space) != "":
		return "{" + member + "}"
	case strings.HasPrefix(strings.TrimSpace(members), "}"):
		return space + "{" + member + members
	}
	return space + "{" + member + "," + members
}
