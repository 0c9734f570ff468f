package terraform_test

import (
	"encoding/json"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway-k8s/slipway/tests/internal/moto"
	"github.com/slipway-k8s/slipway/tests/internal/program"
)

// TestApply builds one stored cluster both ways, each in a moto of its own.
func TestApply(t *testing.T) {
	tofuPrefix(t)
	t.Parallel()
	server := moto.Start(t)
	before := server.Snapshot(t)
	slipway := program.Slipway(t, server.Env()).With(map[string]string{"SLIPWAY_CLUSTER_NAME": "applied.example.com"})
	slipway.Run(t, 0, "create -f "+testdata("applied.yaml"))
	slipway.Run(t, 0, "update cluster --target terraform --out module")

	tofu := newTofu(t, filepath.Join(slipway.Dir, "module"), server.Env())
	tofu.Run(t, 0, "apply -auto-approve -parallelism 64")
	tofu.Run(t, 0, "plan -detailed-exitcode -parallelism 64")
	slipway.Run(t, 0, "update cluster --detailed-exitcode")
	byTerraform := anonymous(t, server.Snapshot(t))

	slipway.Run(t, 0, "delete cluster --yes --take-over")
	if diff := cmp.Diff(before, server.Snapshot(t)); diff != "" {
		t.Errorf("the account after delete (-before +after):\n%s", diff)
	}

	slipway.Run(t, 0, "create -f "+testdata("applied.yaml"))
	slipway.Run(t, 0, "update cluster --yes")
	if diff := cmp.Diff(anonymous(t, server.Snapshot(t)), byTerraform); diff != "" {
		t.Errorf("the account (-direct +Terraform):\n%s", diff)
	}
}

// chosen matches what differs between any two builds: ids, digests, times and hosts' addresses.
var chosen = regexp.MustCompile(`[0-9a-f]{8,}|[0-9A-Z]{20,}|^\d{4}-\d\d-\d\dT.*|^(ip-|ec2-)?\d+[-.]\d+[-.]\d+[-.]\d+($|\.)|^(\w\w:)+\w\w$`)

// anonymous turns each kind's resources into sorted lines of PATH=VALUE, less what is chosen anew in each build.
func anonymous(t *testing.T, snapshot moto.Snapshot) map[string][]string {
	lines := map[string][]string{}
	var walk func(kind, path string, node any)
	walk = func(kind, path string, node any) {
		switch node := node.(type) {
		case nil:
		case map[string]any:
			if key, isTag := node["Key"].(string); isTag {
				path += "[" + key + "]"
			}
			for name, child := range node {
				walk(kind, path+"."+name, child)
			}
		case []any:
			for _, child := range node {
				walk(kind, path, child)
			}
		default:
			text, _ := json.Marshal(node)
			lines[kind] = append(lines[kind], chosen.ReplaceAllString(path, "*")+"="+chosen.ReplaceAllString(strings.Trim(string(text), `"`), "*"))
		}
	}
	for kind, resources := range snapshot {
		for _, resource := range resources {
			var tree any
			must(t, json.Unmarshal([]byte(resource), &tree))
			walk(kind, "", tree)
		}
		slices.Sort(lines[kind])
	}
	return lines
}
