package engine

import "slices"

// Forget makes a release, and every later one, unknown to the engine.
func (e *Engine) Forget(release string) {
	e.locked = e.locked[:slices.Index(e.locked, release)]
}
