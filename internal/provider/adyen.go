package provider

import (
	"crypto"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"holdfast/internal/payload"
	"holdfast/internal/webhook"
)

// Adyen's payment webhooks sign eight fields of each item, inside the body.
const (
	adyenItems = "notificationItems"
	adyenItem  = "NotificationRequestItem"
)

// members returns an object's values under the given keys. It refuses a key that is repeated or differs
// only in case: the destination's parser might then read another value than the one verified.
func members(object gjson.Result, keys ...string) (values []gjson.Result, ok bool) {
	values = make([]gjson.Result, len(keys))
	for key, value := range object.ForEach {
		switch i := slices.IndexFunc(keys, func(wanted string) bool { return strings.EqualFold(wanted, key.Str) }); {
		case i < 0:
		case keys[i] != key.Str || values[i].Exists():
			return values, false
		default:
			values[i] = value
		}
	}
	return values, true
}

// readAdyenItem returns the signed string and the signature of one of the list's elements.
func readAdyenItem(element gjson.Result) (m message, ok bool) {
	item, itemOK := members(element, adyenItem)
	fields, fieldsOK := members(item[0], "pspReference", "originalReference", "merchantAccountCode",
		"merchantReference", "amount", "eventCode", "success", "additionalData")
	amount, amountOK := members(fields[4], "value", "currency")
	var signed []string
	for _, value := range slices.Concat(fields[:4], amount, fields[5:7]) {
		signed = append(signed, value.String())
	}
	m = message{algorithm: crypto.SHA256, body: strings.Join(signed, ":")}
	m.signatures = fields[7].Get("hmacSignature").Str
	return m, item[0].IsObject() && itemOK && fieldsOK && amountOK
}

// verifyItems requires at least one item, and a good signature on each.
func (s *scheme) verifyItems(req *webhook.Request, keys []*key) proof {
	found := proof{reason: SignatureMissing}
	if !looksLikeJSON(req.Body) {
		return found
	}
	list, ok := members(gjson.Parse(asString(req.Body)), adyenItems)
	if !ok || !payload.ValidJSON(asString(req.Body)) {
		return proof{reason: SignatureMalformed}
	}
	if !list[0].IsArray() {
		return found
	}
	for _, element := range list[0].ForEach {
		m, ok := readAdyenItem(element)
		switch {
		case !ok:
			return proof{reason: SignatureMalformed}
		case m.signatures == "":
			return proof{reason: SignatureMissing}
		}
		item := s.match(keys, &m)
		if item.reason != "" {
			return item
		}
		// Of several secrets in one batch, report the one furthest down the list: it is still in use.
		found = proof{secret: max(found.secret, item.secret)}
	}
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
	for _, element := range list.ForEach {
		if m, ok := readAdyenItem(element); ok {
			item := withJSON(element.Raw, quoteJSON(s.compute(k, &m)), adyenItem, "additionalData", "hmacSignature")
			signed = append(append(signed, out.Body[copied:element.Index]...), item...)
			copied = element.Index + len(element.Raw)
		}
	}
	if copied > 0 {
		out.Body = append(signed, out.Body[copied:]...)
	}
	return copied > 0
}
