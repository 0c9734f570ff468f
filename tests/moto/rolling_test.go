package moto_test

import (
	"slices"
	"strings"
	"testing"

	scalingtypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/slipway-k8s/slipway/tests/internal/moto"
)

func TestRollingUpdate(t *testing.T) {
	const (
		workers = "nodes-us-east-1a." + cluster
		preview = "rolling-update cluster " + cluster + " --cloudonly"
	)
	a := newAccount(t)
	before := a.moto.Snapshot(a)
	a.slipway(0, "create cluster "+cluster+" --zones us-east-1a --node-count 2")
	a.slipway(0, apply)

	members := func() []string {
		return sorted(a.group(workers).Instances, func(i scalingtypes.Instance) string { return *i.InstanceId })
	}
	rollFor := func(reason string) {
		old := members()
		if shown, _ := a.readOnly(0, preview); !strings.Contains(shown, reason) {
			a.Errorf("the preview lacks %q:\n%s", reason, shown)
		}
		a.slipway(0, preview+" --yes --validate-count 1")
		same(a, "workers", len(members()), 2)
		same(a, "machines", sorted(a.moto.Instances(a), func(i types.Instance) string {
			if slices.Contains(old, *i.InstanceId) {
				return "old"
			}
			return string(i.InstanceType)
		}), []string{"m5.large", "m5.large", "t3.medium"})
		if shown, _ := a.readOnly(0, preview); !strings.Contains(shown, "No rolling-update required") {
			a.Errorf("the roll left work:\n%s", shown)
		}
	}

	a.slipway(0, "edit instancegroup nodes-us-east-1a --name "+cluster+" --set spec.machineType=m5.large")
	a.slipway(0, apply)
	rollFor("t3.medium -> m5.large")

	moto.Must(a, a.ec2.DeleteLaunchTemplate, &ec2.DeleteLaunchTemplateInput{LaunchTemplateId: a.group(workers).LaunchTemplate.LaunchTemplateId})
	a.readOnly(0, preview)
	a.readOnly(0, "toolbox dump "+cluster)
	a.slipway(0, apply)
	rollFor("its template no longer exists")

	a.slipway(0, "delete cluster "+cluster+" --yes")
	same(a, "the account after delete", a.moto.Snapshot(a), before)
}
