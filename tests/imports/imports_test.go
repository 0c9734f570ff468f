// Package imports_test holds the rules of docs/architecture.md on what may import what.
package imports_test

import (
	"io/fs"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/slipway-k8s/slipway/"

var rules = []struct {
	packages, banned string
	// direct allows what is imported only by way of another package.
	direct bool
	why    string
}{
	{packages: `^\./pkg/graph$`, banned: `^\./|aws-sdk|google\.golang\.org|k8s\.io`, why: "the engine knows no cloud and no Kubernetes"},
	{packages: `^\./(cmd/)?nodeup`, banned: `^\./(upup|pkg/api|pkg/sandbox)|service/ec2$|api/compute/|client-go/kubernetes$|^helm\.sh`, why: "every host downloads nodeup, and reads only its node config"},
	{packages: `^\./(upup|nodeup|pkg/(api|graph|nodeconfig|pki|store))`, banned: `^\./pkg/sandbox`, why: "the product must not know that it talks to the sandbox"},
	{packages: `^\./pkg/sandbox`, banned: `^\./(upup|nodeup|pkg/(api|graph|nodeconfig|store))`, why: "a simulator that shared the product's logic would share its mistakes"},
	{packages: `^\./upup/internal/(aws|gce)/model$`, banned: `/client$|aws-sdk-go-v2/service/[a-z0-9]+$|google\.golang\.org/api|^net/http$`, direct: true, why: "builders call no cloud"},
	{packages: `^\./upup/internal/(addons|hosts|provider|rollout)$`, banned: `^\./upup/internal/(aws|gce)(/|$)`, why: "what serves both clouds goes through package provider"},
	{packages: `^\./(internal/cli|cmd/slipway)$`, banned: `aws-sdk|google\.golang\.org`, direct: true, why: "a command has no special case for a cloud"},
	{packages: `^\./(upup|nodeup|pkg)`, banned: `^\./internal/cli$|spf13/cobra`, direct: true, why: "the command line is one caller of the library"},
}

func TestImports(t *testing.T) {
	// Go reuses a test's result unless a directory that the test itself read has changed.
	for _, dir := range []string{"cmd", "internal", "nodeup", "pkg", "upup"} {
		if err := fs.WalkDir(os.DirFS("../.."), dir, func(_ string, _ fs.DirEntry, err error) error { return err }); err != nil {
			t.Fatal(err)
		}
	}
	out, err := exec.Command("go", "list", "-f", `{{.ImportPath}};{{join .Imports " "}};{{join .Deps " "}}`, module+"...").Output()
	if err != nil {
		t.Fatal(err)
	}
	for _, rule := range rules {
		packages, banned, applied := regexp.MustCompile(rule.packages), regexp.MustCompile(rule.banned), false
		for line := range strings.Lines(strings.ReplaceAll(string(out), module, "./")) {
			fields := strings.Split(line, ";")
			name, imports := fields[0], strings.Fields(fields[2])
			// A package named like cloudtest serves only tests, or its importer would break the rule.
			if !packages.MatchString(name) || strings.HasSuffix(name, "test") {
				continue
			}
			if applied = true; rule.direct {
				imports = strings.Fields(fields[1])
			}
			if i := slices.IndexFunc(imports, banned.MatchString); i >= 0 {
				t.Errorf("%s imports %s, but %s", name, imports[i], rule.why)
			}
		}
		if !applied {
			t.Errorf("no package matches %s", rule.packages)
		}
	}
}
