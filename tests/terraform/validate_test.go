package terraform_test

import (
	"path/filepath"
	"testing"

	"github.com/slipway-k8s/slipway/pkg/sandbox"
	"github.com/slipway-k8s/slipway/tests/internal/program"
)

// TestValidate uses specs that between them have every kind that needs no resource of the user's.
func TestValidate(t *testing.T) {
	tofuPrefix(t)
	for name, flags := range map[string]string{
		"aws": "--zones us-east-1a,us-east-1b --topology private --bastion --discovery-store s3://slipway-state/public" +
			" --set spec.iam.useServiceAccountExternalPermissions=true",
		"gce":          "--zones us-central1-a,us-central1-b --topology private --bastion --project sandbox --state gs://slipway-state",
		"gce-internal": "--zones us-central1-a --dns none --api-loadbalancer-type internal --networking flannel --project sandbox --state gs://slipway-state",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			sb := sandbox.New(sandbox.Options{})
			must(t, sb.Listen("127.0.0.1:0"))
			defer sb.Close()
			slipway := program.Slipway(t, sb.Env())
			slipway.Run(t, 0, "create cluster k8s.example.com --target terraform --out module "+flags)

			tofu := newTofu(t, filepath.Join(slipway.Dir, "module"), sb.Env())
			tofu.Run(t, 0, "validate")
			tofu.Run(t, 0, "fmt -check")
		})
	}
}
