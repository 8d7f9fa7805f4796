package gateway

import "holdfast/ui"

func (g *Gateway) addConsole(*ui.Options) {}
