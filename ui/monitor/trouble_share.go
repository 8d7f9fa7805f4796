package monitor

import (
	"fmt"
	"maps"
	"slices"

	"holdfast/internal/phrase"
	"holdfast/internal/wire"
	"holdfast/wal"
)

var sourceRefused = define(kind{"source.refused", wire.Critical, "Source NAME is being taken again.", 0})

// judgeShare reports whether the source is refused to keep room for the others.
func (j *judgement) judgeShare(s *wire.SourceStatus) bool {
	title, disk := s.Name+" is being refused: its backlog fills the store", &j.disk
	backlog, refused := disk.Refused[s.Name]
	if !refused || disk.Full && backlog.Bytes < disk.Used/4 { // then something else has taken the room
		if j.alert(sourceRefused, s.Name) != nil && !j.lasted(j.started, sweepGrace) {
			j.keep(sourceRefused, s.Name, title)
		}
		return false
	}
	effect := "its requests are answered 503, and some providers do not send again"
	if s.Pull != nil {
		effect = "it pulls nothing, and its events wait upstream"
	}
	t := wire.Trouble{Subject: s.Name, Title: title}
	holder, remedy := j.describeHolder(s.Name, backlog.Connection, &t)
	t.Text = fmt.Sprintf("Source %s has %s of unfinished requests, mostly %s. To keep the last room for other "+
		"sources, %s. %s, or discard them; or free the disk, or raise storage.max_size.",
		s.Name, phrase.Size(backlog.Bytes), holder, effect, remedy)
	j.blameDeparted(disk.Refused, backlog.Bytes, &t)
	j.add(sourceRefused, s.Name, t)
	return true
}

// blameDeparted points t at the largest backlog above own whose source has left, since no other trouble shows it.
func (j *judgement) blameDeparted(backlogs map[string]wal.Backlog, own int64, t *wire.Trouble) {
	largest, most := "", own
	for _, name := range slices.Sorted(maps.Keys(backlogs)) {
		if j.config.Sources[name] == nil && backlogs[name].Bytes > most {
			largest, most = name, backlogs[name].Bytes
		}
	}
	if largest == "" {
		return
	}
	j.describeHolder(largest, backlogs[largest].Connection, t)
	t.Title, t.Fix = t.Subject+" is being refused: the backlog of "+largest+" fills the store", nil
	t.Text = fmt.Sprintf("Source %s, which has left the configuration, has %s of unfinished requests: "+
		"put it back, or discard them. %s", largest, phrase.Size(most), t.Text)
}

// describeHolder says what waits on a connection, or on none for "", and how to move it. It sets t's commands.
func (j *judgement) describeHolder(source, connection string, t *wire.Trouble) (holder, remedy string) {
	if connection == "" {
		state, remedy := wire.Unrouted, "Add a connection and replay them"
		var conflicting, unrouted int64
		for _, s := range j.status.Sources {
			if s.Name == source || s.RenamedTo == source {
				conflicting, unrouted = conflicting+s.Requests[wire.Conflicting], unrouted+s.Unrouted
			}
		}
		if conflicting > unrouted {
			state, remedy = wire.Conflicting, "Replay them"
		}
		t.Look, t.Fix = listRequests(state, source), []string{"replay", "--state", state, "--source", source}
		return state + " ones", remedy
	}
	t.Look = []string{"deliveries", "list", "--state", wire.Pending, "--connection", connection}
	c := j.config.Connections[connection]
	if c == nil {
		t.Look = []string{"deliveries", "list", "--connection", connection}
		return "for connection " + connection + ", which has left the configuration", "Bring it back, or replay them"
	}
	if d := j.status.Destination(c.Destination); d.Deliveries[wire.Dead] > d.Deliveries[wire.Pending] {
		t.Look[3], t.Fix = wire.Dead, []string{"retry", "--state", wire.Dead, "--connection", connection}
		return "dead letters for " + d.Name, "Mend their cause and retry them"
	}
	if j.config.Destinations[c.Destination].OnDemand {
		return "waiting to be pulled from " + c.Destination, "Start its consumer"
	}
	return "waiting for " + c.Destination, "Get " + c.Destination + " to take them"
}
