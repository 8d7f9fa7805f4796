package console

import (
	"cmp"
	"slices"
	"strings"

	"holdfast/internal/phrase"
	"holdfast/internal/wire"
)

// trouble is one of a status's troubles, with its commands as links and buttons.
type trouble struct {
	wire.Trouble
	Tone      tone
	Icon      string
	Causes    []wire.CauseCount // shown in place of the text
	Look, Fix action
}

// action is a link, or with Post a button, or else a Command for the terminal.
type action struct {
	Label, Icon, URL string
	Post             bool
	Command          string
}

// troubleIcons are by type, or by its first word.
var troubleIcons = map[string]string{
	wire.DeliveryDead: "dead", wire.SourceSilent: "clock", wire.BacklogOld: "clock", "destination.paused": "pause",
	"job": "pause", "disk": "disk", "storage": "disk", "history": "disk", "certificate": "shield",
	"request.rejected": "x",
}

func troubleViews(status wire.Status) (views []trouble) {
	for _, t := range status.Troubles {
		group, _, _ := strings.Cut(t.Type, ".")
		view := trouble{Trouble: t, Tone: warn, Icon: cmp.Or(troubleIcons[t.Type], troubleIcons[group], "alert"),
			Look: actionOf(t.Look), Fix: actionOf(t.Fix)}
		view.Text = strings.ReplaceAll(t.Text, "`", "")
		if t.Severity == wire.Critical {
			view.Tone = bad
		}
		if t.Look == nil && group == "source" {
			view.Look = action{Label: "See the source", URL: "/sources/" + t.Subject}
		}
		if t.Type == wire.DeliveryDead {
			view.Causes = status.Destination(t.Subject).DeadCauses
		}
		views = append(views, view)
	}
	return views
}

// actionOf does in the console what a command does in a terminal. A command's flags are the page's parameters.
func actionOf(command []string) action {
	if len(command) == 0 {
		return action{}
	}
	is := func(words ...string) bool {
		return len(command) >= len(words) && slices.Equal(command[:len(words)], words)
	}
	var flags []string
	for i, word := range command[:len(command)-1] {
		if name, ok := strings.CutPrefix(word, "--"); ok {
			flags = append(flags, name, command[i+1])
		}
	}
	confirm := func(label, kind string) action {
		return action{Label: label, Icon: kind, URL: link("/confirm", append([]string{"kind", kind}, flags...)...)}
	}
	switch last := command[len(command)-1]; {
	case is("requests", "list"):
		return action{Label: "See them", URL: link("/requests", flags...)}
	case is("requests", "show"):
		return action{Label: "Diagnose", URL: "/requests/" + last}
	case is("deliveries", "list"):
		return action{Label: "See what waits", URL: link("/deliveries", flags...)}
	case is("deliveries", "causes"):
		return action{Label: "See why", URL: "/dead"}
	case is("jobs", "show"):
		return action{Label: "See the job", URL: "/jobs/" + last}
	case is("jobs", "resume"):
		return action{Label: "Resume", Icon: "play", URL: "/jobs/" + last + "/resume", Post: true}
	case is("resume"):
		return action{Label: "Resume", Icon: "play", URL: "/destinations/" + last + "/resume", Post: true}
	case is("retry"):
		return confirm("Retry", "retry")
	case is("replay", "--state", wire.Rejected):
		return confirm("Verify again", "replay")
	case is("replay"):
		return confirm("Replay", "replay")
	}
	return action{Command: "holdfast " + phrase.ShellLine(command)}
}
