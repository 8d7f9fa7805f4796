package config

import "regexp"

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

const unexpanded = `looks like a placeholder, and none is expanded; write "env:NAME" or "file:PATH", which also take a real value of this form`
