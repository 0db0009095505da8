package lancetest

import "testing"

// RunKinds runs Python source that sees the names of python/kinds.py, and "path".
func (h *Helper) RunKinds(t testing.TB, path, code string, result any) {
	t.Helper()
	kinds, err := source.ReadFile("python/kinds.py")
	must(t, err)
	h.Call(t, string(kinds)+"\n"+code, map[string]any{"path": path}, result)
}

// CreateKind writes one of the tables of python/kinds.py. Some put directories beside it.
func (h *Helper) CreateKind(t testing.TB, path, kind string) {
	t.Helper()
	h.RunKinds(t, path, "(KINDS | FLAWS)['"+kind+"'](path)", nil)
}
