package sandbox_test

import (
	"context"
	"errors"
	"net/http"
	"testing"
	"testing/synctest"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/kms"
	"github.com/aws/aws-sdk-go-v2/service/route53"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go"
	"github.com/google/go-cmp/cmp"

	"github.com/slipway-k8s/slipway/pkg/sandbox"
)

// account is the SDK's clients, signed in to a sandbox as one caller.
type account struct {
	*testing.T
	sb     *sandbox.Sandbox
	config aws.Config

	autoscaling *autoscaling.Client
	ec2         *ec2.Client
	elb         *elb.Client
	iam         *iam.Client
	kms         *kms.Client
	route53     *route53.Client
	s3          *s3.Client
	ssm         *ssm.Client
	sts         *sts.Client
}

// asAdministrator runs a test in virtual time. Its clients use AWS's own HTTPS endpoints, which
// the sandbox's transport answers in memory.
func asAdministrator(t *testing.T, test func(account)) {
	synctest.Test(t, func(t *testing.T) {
		a := account{T: t, sb: sandbox.New(sandbox.Options{Seed: 1})}
		a.config = aws.Config{Region: "us-east-1", HTTPClient: &http.Client{Transport: a.sb.Transport()}, RetryMaxAttempts: 1}
		test(a.withEnv(a.sb.Env()))
	})
}

func (a account) withEnv(env map[string]string) account {
	return a.withCredentials(credentials.NewStaticCredentialsProvider(env["AWS_ACCESS_KEY_ID"], env["AWS_SECRET_ACCESS_KEY"], ""))
}

func (a account) withCredentials(provider aws.CredentialsProvider) account {
	a.config.Credentials = provider
	c := a.config
	a.autoscaling, a.ec2, a.elb = autoscaling.NewFromConfig(c), ec2.NewFromConfig(c), elb.NewFromConfig(c)
	a.iam, a.kms, a.route53 = iam.NewFromConfig(c), kms.NewFromConfig(c), route53.NewFromConfig(c)
	a.s3, a.ssm, a.sts = s3.NewFromConfig(c), ssm.NewFromConfig(c), sts.NewFromConfig(c)
	return a
}

func (a account) in(region string) account {
	a.config.Region = region
	return a.withCredentials(a.config.Credentials)
}

func policyOf(statements string) string {
	return `{"Version": "2012-10-17", "Statement": [` + statements + `]}`
}

// allowed is a caller who has only the given policy statements.
func (a account) allowed(statements string) account {
	a.Helper()
	env, err := a.sb.EnvWithPolicies(policyOf(statements))
	if err != nil {
		a.Fatal(err)
	}
	return a.withEnv(env)
}

type operation[I, O, Options any] = func(context.Context, *I, ...func(*Options)) (*O, error)

func accepted[I, O, Options any](a account, call operation[I, O, Options], in I) *O {
	a.Helper()
	out, err := call(a.Context(), &in)
	if err != nil {
		a.Fatal(err)
	}
	return out
}

// refused returns the refusal's message.
func refused[I, O, Options any](a account, code string, call operation[I, O, Options], in I) string {
	a.Helper()
	_, err := call(a.Context(), &in)
	refusal, ok := errors.AsType[smithy.APIError](err)
	if !ok || refusal.ErrorCode() != code {
		a.Fatalf("error %v, want %s", err, code)
	}
	return refusal.ErrorMessage()
}

func same[T any](a account, got, want T) {
	a.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		a.Errorf("(-want +got)\n%s", diff)
	}
}
