package console

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"path"

	"holdfast/internal/wire"
)

//go:embed templates assets scripts
var files embed.FS

// readAsset joins the scripts into console.js, in an order in which each needs only those before it.
func readAsset(name string) ([]byte, error) {
	if name != "console.js" {
		return files.ReadFile("assets/" + name)
	}
	script := []byte(`"use strict";`)
	for _, part := range []string{"morph", "live", "tail", "forms", "shortcuts", "start"} {
		content, err := files.ReadFile("scripts/" + part + ".js")
		if err != nil {
			return nil, err
		}
		script = append(append(script, '\n'), content...)
	}
	return script, nil
}

// assetURLs hold their files' checksums, so that a browser may keep them for good.
func assetURLs() map[string]string {
	urls := map[string]string{}
	for _, name := range []string{"base.css", "pages.css", "console.js", "logo.svg"} {
		content, _ := readAsset(name) // embedded, so it is there
		urls[name] = fmt.Sprintf("/assets/%s?v=%.6x", name, sha256.Sum256(content))
	}
	return urls
}

func serveAsset(v *visit) error {
	content, err := readAsset(v.subject)
	if err != nil {
		return wire.Errorf(wire.CodeNotFound, "the console has no such file")
	}
	v.SetContentType(map[string]string{
		".css": "text/css; charset=utf-8", ".js": "text/javascript; charset=utf-8", ".svg": "image/svg+xml",
	}[path.Ext(v.subject)])
	v.Response.Header.Set("Cache-Control", "max-age=31536000, immutable")
	v.Response.SetBodyRaw(content)
	return nil
}
