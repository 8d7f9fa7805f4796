package doctor

import "context"

// troubles repeats the server's own list, so that a clean report does not hide it.
// A server that cannot be asked is for the server check to tell of.
func (e *exam) troubles(ctx context.Context) (findings []Finding) {
	if e.Status == nil {
		return nil
	}
	status, err := e.Status(ctx)
	if err != nil {
		return nil
	}
	if len(status.Troubles) == 0 {
		return one(ok("the server lists none"))
	}
	for _, t := range status.Troubles {
		findings = append(findings, warn("%s", t.Text).about(t.Subject).fix("`holdfast status` gives the commands to run."))
	}
	return findings
}
