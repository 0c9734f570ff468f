// Package unitfile quotes text for systemd's unit files.
package unitfile

import "strings"

var escaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`, "%", "%%")

// Word returns s as one word of a setting such as Environment=.
func Word(s string) string {
	if s != "" && !strings.ContainsAny(s, "\\\"'%; \t\r\n") {
		return s
	}
	return `"` + escaper.Replace(s) + `"`
}

// Argument returns s as one argument of a command, with no variable expanded.
func Argument(s string) string {
	if s == ";" {
		return `\;`
	}
	return Word(strings.ReplaceAll(s, "$", "$$"))
}
