package provider

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"strings"
	"testing"
	"time"

	"holdfast/internal/webhook"
)

func TestVectors(t *testing.T) {
	file, err := os.ReadFile("../../../shared/providers/vectors.json")
	if errors.Is(err, fs.ErrNotExist) {
		t.Skip("the vectors are not beside this checkout")
	}
	var vectors []struct {
		Name, Provider, Secret, Method, URL string
		Headers                             map[string]string
		Body                                []byte `json:"body_base64"`
		Now                                 int64  `json:"now_unix"`
		Valid                               bool
		EventID                             string `json:"event_id"`
		EventType                           string `json:"event_type"`
	}
	if err := errors.Join(err, json.Unmarshal(file, &vectors)); err != nil || len(vectors) == 0 {
		t.Fatalf("%d vectors: %v", len(vectors), err)
	}
	for _, vector := range vectors {
		t.Run(vector.Name, func(t *testing.T) {
			before, host, target := splitURL(vector.URL)
			req := &webhook.Request{Method: vector.Method, Body: vector.Body}
			req.Path, req.Query, _ = strings.Cut(target, "?")
			for name, value := range vector.Headers {
				req.Headers.Set(name, value)
			}
			v := newVerifier(t, Options{
				Provider: vector.Provider, Secrets: []string{vector.Secret}, PublicURL: before + host, DedupeWindow: 7 * 24 * time.Hour,
			})
			now := time.Unix(vector.Now, 0)
			got := v.Verify(req, now)
			valid := v.AllowsMethod(req.Method) && (got.Outcome == Event || got.Outcome == Handshake)
			if valid != vector.Valid || got.EventID != vector.EventID || got.EventType != vector.EventType {
				t.Errorf("got %+v, want valid %t, ID %q, type %q", got, vector.Valid, vector.EventID, vector.EventType)
			}
			if found := v.Diagnose(req, now, DiagnoseOptions{}); (found.Cause == CauseValid) != vector.Valid {
				t.Errorf("diagnosis: %+v", found)
			} else if !valid {
				t.Log(found)
			}
		})
	}
}
