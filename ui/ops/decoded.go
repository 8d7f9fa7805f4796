package ops

import (
	"strings"

	"holdfast/internal/mask"
	"holdfast/internal/payload"
	"holdfast/internal/webhook"
	"holdfast/internal/wire"
)

// shownFields is the most fields of a form in a view.
const shownFields = 500

// decodedView returns nil for a body that reads as its bytes do.
func decodedView(r *webhook.Request, secrets *mask.Secrets) *wire.Decoded {
	body, view := payload.Read(r, payload.Limit), &wire.Decoded{}
	// start masks beyond the cut, so that no secret is cut in two.
	start := func(text string, limit int) string {
		const longestSecret = 8 << 10
		view.Truncated = view.Truncated || len(text) > limit+longestSecret
		text = secrets.Text(text[:min(len(text), limit+longestSecret)])
		if len(text) > limit {
			view.Truncated, text = true, text[:characterStart(text, limit)]
		}
		return strings.Clone(text) // which must not keep the body in memory
	}
	if fault := body.Fault(); fault != nil {
		view.Error = secrets.Text(fault.Error())
	}
	if body.Text != string(r.Body) {
		view.Text = wire.Bytes(start(body.Text, wire.ShownBody))
	}
	if body.Fields != nil && body.JSON != "" {
		view.Payload = wire.Bytes(start(body.JSON, wire.ShownBody))
	}
	room := wire.ShownBody
	for i, f := range body.Fields {
		if i == shownFields || room <= 0 {
			view.Truncated = true
			break
		}
		field := wire.FormField{
			Name: start(f.Name, room), Value: start(f.Value, room), Filename: start(f.Filename, room), Size: f.Size,
		}
		view.Fields = append(view.Fields, field)
		room -= len(field.Name) + len(field.Value) + len(field.Filename)
	}
	if view.Text == nil && view.Fields == nil && view.Error == "" {
		return nil
	}
	return view
}

// characterStart moves an index into text back to the start of a character.
func characterStart[T string | []byte](text T, i int) int {
	for least := max(i-3, 0); i > least && text[i]&0xc0 == 0x80; {
		i--
	}
	return i
}
