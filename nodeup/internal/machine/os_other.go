//go:build !linux

package machine

// Other systems only render.
func readOnly(string) bool { return false }
