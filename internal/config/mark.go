package config

// TestKey is what marks a test event that is signed with the source's nth secret. A source without secrets uses the admin token.
func (s *Source) TestKey(n int, adminToken func() string) string {
	if n < 0 || n >= len(s.Secrets) {
		return adminToken()
	}
	return s.Secrets[n]
}
