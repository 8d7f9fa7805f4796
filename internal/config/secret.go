package config

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// maxFileSize bounds every file that is read, so that a wrong path fails quickly.
const maxFileSize = 4 << 20

// What a shell or a template should have replaced would be, as it stands, a secret that anyone can guess.
var (
	wholePlaceholder = regexp.MustCompile(`(?s)^(?:` +
		`\$+(?:[A-Za-z_]\w*|(?i:env):\w+|\{.*\}|\{\w+|\(.*\))|` + "`.*`|" + // shells
		`%[A-Za-z_]\w*%|` + // cmd.exe
		`\{\{.*\}\}|\{%.*%\}|<%.*%>|[#%]\{.*\}|\{(?:\$|env[.:])\w+\}|` + // templates
		`<[\w -]+>` + // manuals
		`)$`)
	// Within a value, as in "user:${PASSWORD}", only forms that a random secret hardly ever holds.
	innerPlaceholder = regexp.MustCompile(`\$\{[A-Za-z_]\w*(?::?[-?=][^}]*)?\}|\{\{ *[\w.]+ *\}\}`)
)

const unexpanded = `looks like a placeholder, and none is expanded; ` +
	`write "env:NAME" or "file:PATH", which also take a real value of this form`

func readFile(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, readError(path, err)
	}
	defer f.Close()
	content, err := io.ReadAll(io.LimitReader(f, maxFileSize+1))
	if err != nil {
		return nil, readError(path, err)
	}
	if len(content) > maxFileSize {
		return nil, readError(path, errors.New("it is over the limit of 4MiB"))
	}
	return content, nil
}

func readText(path string) ([]byte, error) {
	saved, err := readFile(path)
	if err != nil {
		return nil, err
	}
	return decodeText(saved)
}

func readError(path string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Errorf("cannot read %s: %w", printable(path), err)
}

// path makes a path absolute. It may start with an environment variable, such
// as systemd's $CREDENTIALS_DIRECTORY. The result is "" after a problem.
func (l *loader) path(at place, path string) string {
	switch first, rest, _ := strings.Cut(path, "/"); {
	case strings.TrimSpace(path) == "":
		l.fail(at, "the path is empty")
	case strings.Contains(path, "-----BEGIN"):
		l.fail(at, "takes the path of a file, not its contents")
	case first == "~":
		l.fail(at, "~ is not expanded, since the service and your shell have different homes; write the full path")
	case strings.HasPrefix(first, "$"):
		path = filepath.Join(l.env(at, strings.Trim(first, "${}")), rest)
	}
	if l.failed(at) {
		return ""
	}
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(l.dir, path)
}

// file returns a text file's contents and its absolute path, or nothing after a problem.
func (l *loader) file(at place, name string) (text []byte, path string) {
	if path = l.path(at, name); path == "" {
		return nil, ""
	}
	text, err := readText(path)
	if err != nil {
		l.fail(at, "%v", err)
		return nil, ""
	}
	return text, path
}

func (l *loader) env(at place, name string) string {
	value, isSet := os.LookupEnv(name)
	if value != "" {
		return value
	}
	// What does not look like a variable may be a secret pasted in its place.
	if !looksLikeVariable(name) {
		name = "that it names"
	}
	if isSet {
		l.fail(at, "the environment variable %s is empty", name)
	} else {
		l.fail(at, "the environment variable %s is not set", name)
	}
	return ""
}

func looksLikeVariable(name string) bool {
	return madeOf(name, upperLetters+digits+"_") && !madeOf(name[:1], digits)
}

// dereference follows env:NAME and file:PATH, and reports whether it did.
func (l *loader) dereference(at place, written string) (value string, indirect bool) {
	kind, name, hasColon := strings.Cut(written, ":")
	kind, name = strings.ToLower(strings.TrimSpace(kind)), strings.TrimSpace(name)
	switch {
	case hasColon && kind == "env":
		return l.env(at, name), true
	case hasColon && kind == "file":
		text, path := l.file(at, name)
		l.noteSecretFile(path)
		value, hadNewline := strings.CutSuffix(string(text), "\n")
		if hadNewline {
			value = strings.TrimSuffix(value, "\r")
		}
		if value == "" {
			l.fail(at, "the file %s is empty", printable(path))
		}
		return value, true
	case wholePlaceholder.MatchString(strings.TrimSpace(written)):
		l.fail(at, unexpanded)
	}
	return written, false
}

// secret resolves a value that must not be blank.
func (l *loader) secret(at place, written string) string {
	value, indirect := l.dereference(at, written)
	if strings.TrimSpace(value) == "" {
		l.fail(at, "is empty")
	}
	if !indirect {
		if innerPlaceholder.MatchString(value) {
			l.fail(at, unexpanded)
		}
		l.noteSecretFile(l.config.File)
	}
	return value
}

func (l *loader) optionalSecret(s Setting[string]) string {
	if !s.present {
		return ""
	}
	return l.secret(s.place, s.value)
}

// token resolves a secret that travels as "Authorization: Bearer", which drops spaces around it.
func (l *loader) token(s Setting[string]) string {
	token := strings.TrimSpace(l.optionalSecret(s))
	if strings.ContainsFunc(token, func(c rune) bool { return c <= ' ' || c > '~' }) {
		l.fail(s.place, "a bearer token may hold only ASCII letters, digits and punctuation, with no spaces")
	}
	return token
}

func (l *loader) noteSecretFile(path string) {
	if path != "" && !slices.Contains(l.config.SecretFiles, path) {
		l.config.SecretFiles = append(l.config.SecretFiles, path)
	}
}
