package ui

import "holdfast/internal/api"

func init() {
	stats := operations["GET /stats"]
	stats.method, stats.summary = (*api.Client).Stats, "The traffic of a period: hour (if left out), day or week"
	operations["GET /stats"] = stats
}
