// Package moto_test runs the real binary against moto, and judges the result by what moto's API says.
// Slipway and its sandbox could share a mistake; moto is written by others.
package moto_test

import (
	"slices"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/route53"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/google/go-cmp/cmp"

	"github.com/slipway-k8s/slipway/tests/internal/moto"
	"github.com/slipway-k8s/slipway/tests/internal/program"
)

// account is one test's moto, with clients for it.
type account struct {
	*testing.T
	moto    *moto.Server
	program program.Program

	autoscaling *autoscaling.Client
	ec2         *ec2.Client
	elb         *elb.Client
	iam         *iam.Client
	route53     *route53.Client
	s3          *s3.Client
}

func newAccount(t *testing.T) account {
	server := moto.Start(t)
	c := server.Config()
	return account{
		t, server, program.Slipway(t, server.Env()),
		autoscaling.NewFromConfig(c), ec2.NewFromConfig(c), elb.NewFromConfig(c), iam.NewFromConfig(c), route53.NewFromConfig(c), server.S3(),
	}
}

// slipway runs a command line that must end with the given exit code, and returns its standard output.
func (a account) slipway(exitCode int, line string) string {
	a.Helper()
	return a.program.Run(a, exitCode, line)
}

// readOnly runs a command line that must make no write, and also returns how many calls it made.
func (a account) readOnly(exitCode int, line string) (stdout string, calls int) {
	a.Helper()
	a.moto.TakeCalls()
	stdout = a.slipway(exitCode, line)
	made := a.moto.TakeCalls()
	if i := slices.IndexFunc(made, func(c moto.Call) bool { return c.Write }); i >= 0 {
		a.Errorf("slipway %s wrote: %+v", line, made[i])
	}
	return stdout, len(made)
}

func same[T any](a account, what string, got, want T) {
	a.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		a.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// sorted describes each item, and leaves out those described as "".
func sorted[T any](items []T, describe func(T) string) (lines []string) {
	for _, item := range items {
		if line := describe(item); line != "" {
			lines = append(lines, line)
		}
	}
	slices.Sort(lines)
	return lines
}
