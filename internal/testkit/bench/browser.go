//go:build linux

package main

import (
	"io"
	"net/http"
	"net/http/cookiejar"
	"strings"

	"holdfast/ui/api"
)

// browser logs in to the console, and returns a function that fetches its pages and the API's.
func (r *rig) browser() (get func(path string)) {
	client := http.Client{Jar: must(cookiejar.New(nil))}
	get = func(path string) {
		request := must(http.NewRequest(http.MethodGet, r.admin.URL+path, nil))
		if strings.HasPrefix(path, api.Prefix) {
			request.Header.Set("Authorization", "Bearer "+adminToken)
		}
		response, err := client.Do(request)
		check(err)
		defer response.Body.Close()
		must(io.Copy(io.Discard, response.Body))
		if response.StatusCode != http.StatusOK || response.Request.URL.Path == "/login" {
			panic(path + ": " + response.Status + " from " + response.Request.URL.Path)
		}
	}
	get(must(r.admin.LoginLink(ctx)).Path)
	return get
}
