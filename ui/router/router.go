// Package router finds the route of a request to the admin listener, for the API and the console alike.
//
// It only looks routes up and answers nothing, since both must know who is asking before they say
// whether a path exists. That is why it is not http.ServeMux, which also redirects and takes HEAD for GET.
package router

import "strings"

// Route is what serves one method on one path. One segment of the path may be a {variable}.
type Route[H any] struct {
	Method, Path string
	Handler      H
}

// Table is a set of routes, of which no two take the same request.
type Table[H any] []Route[H]

// Find returns a request's handler, and what stands in its path for the variable.
// If there is no such route, the handler is zero and others are the methods that the path does take.
func (t Table[H]) Find(method, path string) (handler H, variable string, others []string) {
	for _, route := range t {
		value, matches := match(route.Path, path)
		if matches && route.Method == method {
			return route.Handler, value, nil
		} else if matches {
			others = append(others, route.Method)
		}
	}
	return handler, "", others
}

func match(pattern, path string) (variable string, matches bool) {
	before, rest, hasVariable := strings.Cut(pattern, "{")
	if !hasVariable {
		return "", path == pattern
	}
	_, after, _ := strings.Cut(rest, "}")
	variable, hasBefore := strings.CutPrefix(path, before)
	variable, hasAfter := strings.CutSuffix(variable, after)
	return variable, hasBefore && hasAfter && !strings.Contains(variable, "/")
}
