package console

import (
	"encoding/hex"
	"math"
	"regexp"
	"testing"
)

// luminance is WCAG's relative luminance.
func luminance(t *testing.T, colour string) (sum float64) {
	channels, err := hex.DecodeString(colour)
	if err != nil || len(channels) != 3 {
		t.Fatalf("%q is not a colour", colour)
	}
	for i, weight := range []float64{0.2126, 0.7152, 0.0722} {
		if c := float64(channels[i]) / 255; c <= 0.04045 {
			sum += weight * c / 12.92
		} else {
			sum += weight * math.Pow((c+0.055)/1.055, 2.4)
		}
	}
	return sum
}

func TestColoursMeetWCAGAA(t *testing.T) {
	var css []byte
	for _, name := range []string{"assets/base.css", "assets/pages.css"} {
		content, err := files.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		css = append(css, content...)
	}
	if loose := regexp.MustCompile(`(color|background|fill|stroke): *(#|rgb|hsl)[^;]*`).Find(css); loose != nil {
		t.Errorf("%s is not a named colour, so it is not checked", loose)
	}
	themes := map[string]map[string]string{"light": {}, "dark": {}}
	for _, m := range regexp.MustCompile(`--([\w-]+): light-dark\(#(\w+), #(\w+)\)`).FindAllStringSubmatch(string(css),
		-1) {
		themes["light"][m[1]], themes["dark"][m[1]] = m[2], m[3]
	}
	need := func(ratio float64, front string, backs ...string) {
		for theme, colours := range themes {
			for _, back := range backs {
				a, b := luminance(t, colours[front])+0.05, luminance(t, colours[back])+0.05
				if got := max(a, b) / min(a, b); got < ratio {
					t.Errorf("%s: %s on %s is %.2f, under %g", theme, front, back, got, ratio)
				}
			}
		}
	}
	const text, graphics = 4.5, 3
	for _, front := range []string{"text", "muted", "neutral", "good", "busy", "warn", "bad"} {
		need(text, front, "page", "card", "sunken", "neutral-soft", "busy-soft")
	}
	for _, tone := range []string{"neutral", "good", "busy", "warn", "bad"} {
		need(text, tone, tone+"-soft")
		need(graphics, tone+"-fill", "card")
	}
	need(text, "text", "raised")
	need(text, "on-fill", "accent", "danger")
	need(graphics, "edge", "card")
	need(graphics, "busy-fill", "page", "sunken") // the focus ring
}
