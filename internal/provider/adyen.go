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

// pick fills values with the members of object that have the given keys, in
// one pass. It refuses a key that is repeated or differs only in case: the
// destination's parser might then read another value than the one verified.
func pick(object gjson.Result, values []gjson.Result, keys ...string) bool {
	unambiguous := true
	object.ForEach(func(k, value gjson.Result) bool {
		if i := slices.IndexFunc(keys, func(key string) bool { return strings.EqualFold(key, k.Str) }); i >= 0 {
			unambiguous = keys[i] == k.Str && !values[i].Exists()
			values[i] = value
		}
		return unambiguous
	})
	return unambiguous
}

// readAdyenItem returns the signed string and the signature of one element of the list.
func readAdyenItem(element gjson.Result) (message, bool) {
	var item [1]gjson.Result
	var fields [8]gjson.Result
	var amount [2]gjson.Result
	ok := pick(element, item[:], adyenItem) &&
		pick(item[0], fields[:], "pspReference", "originalReference", "merchantAccountCode", "merchantReference",
			"eventCode", "success", "amount", "additionalData") &&
		pick(fields[6], amount[:], "value", "currency")
	var signed [8]string
	for i, value := range [...]gjson.Result{fields[0], fields[1], fields[2], fields[3], amount[0], amount[1], fields[4], fields[5]} {
		signed[i] = value.String()
	}
	return message{
		algorithm: crypto.SHA256, body: strings.Join(signed[:], ":"), signatures: fields[7].Get("hmacSignature").Str,
	}, ok && item[0].IsObject()
}

// verifyItems requires at least one item, and a good signature on each.
func (s *scheme) verifyItems(req *webhook.Request, keys []*key) proof {
	found := proof{reason: SignatureMissing}
	if !looksLikeJSON(req.Body) {
		return found
	}
	var list [1]gjson.Result
	if !pick(gjson.Parse(asString(req.Body)), list[:], adyenItems) {
		return proof{reason: SignatureMalformed}
	}
	if !list[0].IsArray() {
		return found
	}
	secret := -1
	list[0].ForEach(func(_, element gjson.Result) bool {
		switch m, ok := readAdyenItem(element); {
		case !ok:
			found = proof{reason: SignatureMalformed}
		case m.signatures == "":
			found = proof{reason: SignatureMissing}
		default:
			found = s.match(keys, &m)
		}
		// Of several secrets in one batch, report the one furthest down the list: it is still in use.
		secret = max(secret, found.secret)
		return found.reason == ""
	})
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
		if m, ok := readAdyenItem(element); ok {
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
