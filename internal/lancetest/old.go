package lancetest

import "testing"

// OldLance returns a private helper for a pylance release that is too old to be an engine.
func OldLance(t testing.TB, version string) *Helper {
	t.Helper()
	// Installers ignore case, and this spelling keeps the engine's own out of it.
	installed := helperFor(t, client{"PyLance", version})
	old := &Helper{client: client{"pylance", version}, python: installed.python}
	return old.Fork(t)
}
