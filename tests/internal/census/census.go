// Package census compares the inventories of sandboxes, whose ids differ.
package census

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/pkg/sandbox"
)

// Key identifies a resource within one sandbox.
func Key(r sandbox.Resource) string { return r.Kind + " " + r.ID }

// ByKey indexes an inventory.
func ByKey(inventory []sandbox.Resource) map[string]sandbox.Resource {
	index := make(map[string]sandbox.Resource, len(inventory))
	for _, r := range inventory {
		index[Key(r)] = r
	}
	return index
}

// Added counts what now holds beyond before, under descriptions that are the same
// wherever a spec is built. It leaves out the state store's objects, and takes a
// template's generations as one: old ones rightly stay while a machine uses them.
func Added(before, now []sandbox.Resource) map[string]int {
	counts, old := map[string]int{}, ByKey(before)
	for _, r := range now {
		switch _, existed := old[Key(r)]; {
		case existed || strings.HasSuffix(r.Kind, ":object"):
		case r.Kind == "compute:instanceTemplate":
			counts[describe(r)] = 1
		default:
			counts[describe(r)]++
		}
	}
	return counts
}

// hash matches UIDs, digests, their shortened forms, and the ids of hosted zones.
var hash = regexp.MustCompile(`\b([0-9a-f]{8,}|Z[0-9A-F]{20})\b`)

func describe(r sandbox.Resource) string {
	words := []string{r.Kind}
	switch {
	case isPartOfMachine(r):
		return r.Kind // A machine keeps the tags that it was launched with.
	case !strings.HasPrefix(r.Kind, "elasticloadbalancing:") && !strings.HasPrefix(r.Kind, "ec2:"):
		words = append(words, r.ID)
	}
	for _, key := range slices.Sorted(maps.Keys(r.Tags)) {
		words = append(words, fmt.Sprintf("%s=%s", key, r.Tags[key]))
	}
	return hash.ReplaceAllString(strings.Join(words, " "), "*")
}

func isPartOfMachine(r sandbox.Resource) bool {
	switch r.Kind {
	case "ec2:instance", "ec2:network-interface", "compute:instance":
		return true
	case "ec2:volume":
		return r.Tags["slipway.dev/name"] == ""
	case "compute:disk":
		return !strings.Contains(r.ID, "-etcd-")
	}
	return false
}

// Diff lists the descriptions whose counts differ.
func Diff(want, got map[string]int) string {
	all := maps.Clone(want)
	maps.Copy(all, got)
	var lines []string
	for _, what := range slices.Sorted(maps.Keys(all)) {
		if want[what] != got[what] {
			lines = append(lines, fmt.Sprintf("want %d, got %d: %s", want[what], got[what], what))
		}
	}
	return strings.Join(lines, "\n")
}

// Changes lists how one sandbox's inventory differs from an earlier one.
func Changes(before, now []sandbox.Resource) string {
	var lines []string
	old := ByKey(before)
	for _, is := range now {
		was, existed := old[Key(is)]
		if !existed {
			lines = append(lines, fmt.Sprint("added: ", Key(is), " ", is.Tags))
		} else if was.Digest != is.Digest || !maps.Equal(was.Tags, is.Tags) {
			lines = append(lines, fmt.Sprint("changed: ", Key(is), " ", was.Tags, " to ", is.Tags))
		}
		delete(old, Key(is))
	}
	for _, key := range slices.Sorted(maps.Keys(old)) {
		lines = append(lines, "removed: "+key)
	}
	return strings.Join(lines, "\n")
}
