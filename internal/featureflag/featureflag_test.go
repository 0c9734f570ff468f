package featureflag

import (
	"slices"
	"strings"
	"testing"
)

func TestParse(t *testing.T) {
	for list, want := range map[string]bool{
		"":                                   false,
		"NewerKubernetes":                    true,
		" +NewerKubernetes, ":                true,
		"+NewerKubernetes,-NewerKubernetes":  false,
		"-NewerKubernetes, +NewerKubernetes": true,
	} {
		if on, err := Parse(list); err != nil || slices.Contains(on, NewerKubernetes) != want {
			t.Errorf("Parse(%q) = %q, %v", list, on, err)
		}
	}
}

func TestUnknownFlagsAreAllNamed(t *testing.T) {
	t.Setenv(Variable, "+A,-B")
	if _, err := FromEnv(); err == nil || !strings.Contains(err.Error(), `"A"`) || !strings.Contains(err.Error(), `"B"`) {
		t.Errorf("got %v", err)
	}
}
