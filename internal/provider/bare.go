package provider

import "slices"

// TakesToken reports whether a request can pass by presenting one of the secrets itself.
func (v *Verifier) TakesToken() bool {
	return slices.ContainsFunc(v.keys, func(k *key) bool { return k.kind == bareToken })
}
