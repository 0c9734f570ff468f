package awscompute_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/slipway-k8s/slipway/pkg/sandbox"
)

type clientFunc func(*http.Request) (*http.Response, error)

func (f clientFunc) Do(r *http.Request) (*http.Response, error) { return f(r) }

func TestSignaturesAreVerified(t *testing.T) {
	simulate(t, sandbox.Settings{}, func(a *account) {
		with := func(c aws.CredentialsProvider) func(*ec2.Options) { return func(o *ec2.Options) { o.Credentials = c } }
		onTheWay := func(change func(*http.Request)) func(*ec2.Options) {
			return func(o *ec2.Options) {
				o.HTTPClient = clientFunc(func(r *http.Request) (*http.Response, error) {
					change(r)
					return a.Transport().RoundTrip(r)
				})
			}
		}
		a.refuses("AuthFailure")(a.ec2.DescribeVpcs(ctx, nil, with(credentials.NewStaticCredentialsProvider(a.Env()["AWS_ACCESS_KEY_ID"], "wrong", ""))))
		a.refuses("AuthFailure")(a.ec2.DescribeVpcs(ctx, nil, with(credentials.NewStaticCredentialsProvider("AKIAOTHER", "sandbox", ""))))
		a.refuses("MissingAuthenticationToken")(a.ec2.DescribeVpcs(ctx, nil, onTheWay(func(r *http.Request) { r.Header.Del("Authorization") })))
		a.refuses("AuthFailure")(a.ec2.DescribeVpcs(ctx, nil, onTheWay(func(r *http.Request) {
			r.Body = io.NopCloser(strings.NewReader("Action=DescribeTags&Version=2016-11-15"))
		})))
		a.refuses("RequestExpired")(a.ec2.DescribeVpcs(ctx, nil, onTheWay(func(*http.Request) { time.Sleep(16 * time.Minute) })))
	})
}

func TestWhatIsNotSimulatedIsNamed(t *testing.T) {
	simulate(t, sandbox.Settings{}, func(a *account) {
		a.refuses("SandboxUnsupported: ec2:DescribeSnapshots")(a.ec2.DescribeSnapshots(ctx, nil))
		a.refuses("SandboxUnsupported: DryRun")(a.ec2.CreateVpc(ctx, &ec2.CreateVpcInput{CidrBlock: new("10.0.0.0/16"), DryRun: new(true)}))
		a.refuses("SandboxUnsupported: NetworkInterfaces.Ipv6AddressCount")(a.ec2.RunInstances(ctx, &ec2.RunInstancesInput{
			MinCount: new(int32(1)), MaxCount: new(int32(1)), NetworkInterfaces: []types.InstanceNetworkInterfaceSpecification{{Ipv6AddressCount: new(int32(1))}},
		}))
		a.refuses("SandboxUnsupported: mars-1")(a.ec2.DescribeVpcs(ctx, nil, func(o *ec2.Options) { o.Region = "mars-1" }))
		a.equal(len(must(a.ec2.DescribeVpcs(ctx, nil, func(o *ec2.Options) { o.Region = "eu-west-1" })).Vpcs), 0)
	})
}

func TestPagingSurvivesDeletes(t *testing.T) {
	simulate(t, sandbox.Settings{}, func(a *account) {
		for i := range 12 {
			a.newTemplate(fmt.Sprint("nodes-", i))
		}
		var sizes []int
		for pages := ec2.NewDescribeLaunchTemplatesPaginator(a.ec2, &ec2.DescribeLaunchTemplatesInput{MaxResults: new(int32(5))}); pages.HasMorePages(); {
			page := must(pages.NextPage(ctx)).LaunchTemplates
			sizes = append(sizes, len(page))
			must(a.ec2.DeleteLaunchTemplate(ctx, &ec2.DeleteLaunchTemplateInput{LaunchTemplateId: page[0].LaunchTemplateId}))
		}
		a.equal(sizes, []int{5, 5, 2})

		a.refuses("InvalidParameterValue")(a.ec2.DescribeRouteTables(ctx, &ec2.DescribeRouteTablesInput{MaxResults: new(int32(1000))}))
		a.refuses("InvalidParameterCombination")(a.ec2.DescribeInstances(ctx, &ec2.DescribeInstancesInput{InstanceIds: []string{"i-1"}, MaxResults: new(int32(5))}))
		a.refuses("InvalidPaginationToken")(a.ec2.DescribeVpcs(ctx, &ec2.DescribeVpcsInput{NextToken: new("made up")}))
		a.Configure(func(s *sandbox.Settings) { s.PageSize = 2 })
		a.equal(len(must(a.ec2.DescribeLaunchTemplates(ctx, nil)).LaunchTemplates), 2)
	})
}

func TestClientTokens(t *testing.T) {
	simulate(t, sandbox.Settings{}, func(a *account) {
		in := &ec2.CreateNatGatewayInput{SubnetId: publicA, AllocationId: eip, ClientToken: new("token")}
		id := must(a.ec2.CreateNatGateway(ctx, in)).NatGateway.NatGatewayId
		a.equal(must(a.ec2.CreateNatGateway(ctx, in)).NatGateway.NatGatewayId, id)
		must(a.ec2.DeleteNatGateway(ctx, &ec2.DeleteNatGatewayInput{NatGatewayId: id}))
		settle()
		a.equal(must(a.ec2.CreateNatGateway(ctx, in)).NatGateway.State, types.NatGatewayStateDeleted)
		in.SubnetId = privateA
		a.refuses("IdempotentParameterMismatch")(a.ec2.CreateNatGateway(ctx, in))
		in.ClientToken = new(strings.Repeat("t", 65))
		a.refuses("InvalidParameterValue")(a.ec2.CreateNatGateway(ctx, in))
	})
}

func TestLag(t *testing.T) {
	simulate(t, sandbox.Settings{Lag: 2 * time.Second}, func(a *account) {
		v, template := a.newVPC(), a.newTemplate("nodes")
		calls := map[string]func() (any, error){
			"InvalidVpcID.NotFound": func() (any, error) {
				return a.ec2.CreateTags(ctx, &ec2.CreateTagsInput{Resources: []string{*v}, Tags: []types.Tag{{Key: new("k")}}})
			},
			"InvalidVpcID.NotFound: vpc-":     func() (any, error) { return a.ec2.CreateRouteTable(ctx, &ec2.CreateRouteTableInput{VpcId: v}) },
			"ValidationError: does not exist": func() (any, error) { return a.scaling.CreateAutoScalingGroup(ctx, groupInput("nodes", template, 1)) },
		}
		time.Sleep(2*time.Second - 1)
		for want, call := range calls {
			a.refuses(want)(call())
		}
		a.equal([]int{len(must(a.ec2.DescribeVpcs(ctx, nil)).Vpcs), a.count("ec2:vpc")}, []int{1, 2})
		time.Sleep(time.Nanosecond)
		for _, call := range calls {
			must(call())
		}
		a.equal(len(must(a.ec2.DescribeVpcs(ctx, nil)).Vpcs), 2)
		a.equal(len(must(a.scaling.DescribeAutoScalingGroups(ctx, &autoscaling.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: []string{"nodes"}})).AutoScalingGroups), 0)
	})
}

func TestLostReplyDuplicatesOnlyWhatHasNoToken(t *testing.T) {
	simulate(t, sandbox.Settings{}, func(a *account) {
		a.config.Retryer = nil
		retrying := ec2.NewFromConfig(a.config)
		tables, addresses := a.count("ec2:route-table"), a.count("ec2:elastic-ip")
		// Several rounds meet both a 5xx and a broken connection.
		for range 8 {
			a.Sandbox.Fail(sandbox.Failure{Action: "CreateRouteTable", Times: 1, Fault: sandbox.LostReply})
			a.Sandbox.Fail(sandbox.Failure{Action: "AllocateAddress", Times: 1, Fault: sandbox.LostReply})
			must(retrying.CreateRouteTable(ctx, &ec2.CreateRouteTableInput{VpcId: vpc}))
			must(retrying.AllocateAddress(ctx, nil))
		}
		a.equal([]int{a.count("ec2:route-table") - tables, a.count("ec2:elastic-ip") - addresses}, []int{8, 16})
	})
}

func TestRandomFaultsFollowTheSeed(t *testing.T) {
	outcomes := func(seed uint64) (log []string) {
		synctest.Test(t, func(t *testing.T) {
			a := newAccount(t, sandbox.Options{Seed: seed, Settings: sandbox.Settings{ErrorRate: 0.2, LostReplyRate: 0.2}})
			made, counts := a.count("ec2:elastic-ip"), map[string]int{}
			for i := range 100 {
				_, err := a.ec2.AllocateAddress(ctx, nil)
				logged := a.Calls()[i].Error
				a.equal(err == nil, logged == "")
				log = append(log, logged)
				counts[logged]++
			}
			a.equal(a.count("ec2:elastic-ip")-made, counts[""]+counts["LostReply"])
			if min(counts["LostReply"], counts["Unavailable"]) < 5 || counts[""] < 50 {
				t.Errorf("outcomes %v are far from the rates", counts)
			}
		})
		return log
	}
	if first := outcomes(1); !slices.Equal(first, outcomes(1)) || slices.Equal(first, outcomes(2)) {
		t.Error("faults do not follow the seed")
	}
}

func TestScriptedFailures(t *testing.T) {
	simulate(t, sandbox.Settings{}, func(a *account) {
		a.Sandbox.Fail(sandbox.Failure{Service: "ec2", Action: "DescribeVpcs", Skip: 1, Times: 2, Code: "Mine"})
		var codes []string
		for range 4 {
			codes = append(codes, code(a.ec2.DescribeVpcs(ctx, nil)))
		}
		a.equal(codes, []string{"", "Mine", "Mine", ""})

		withdraw := a.Sandbox.Fail(sandbox.Failure{Fault: sandbox.Denied})
		a.refuses("UnauthorizedOperation: ec2:DescribeVpcs")(a.ec2.DescribeVpcs(ctx, nil))
		a.refuses("AccessDenied")(a.elb.DescribeLoadBalancers(ctx, nil))
		withdraw()
		a.Configure(func(s *sandbox.Settings) { s.ExpiredCredentials = true })
		a.refuses("ExpiredToken")(a.scaling.DescribeAutoScalingGroups(ctx, nil))
	})
}

func TestThrottling(t *testing.T) {
	simulate(t, sandbox.Settings{Throttle: true}, func(a *account) {
		burst := func() (n int) {
			for ; n < 1000; n++ {
				if c := code(a.ec2.AllocateAddress(ctx, nil)); c != "" {
					a.equal(c, "RequestLimitExceeded")
					break
				}
			}
			return n
		}
		a.equal(burst(), 50)
		a.newVPC()
		time.Sleep(2 * time.Second)
		a.equal(burst(), 10)
	})
}

func TestQuotasAreOffUnlessAskedFor(t *testing.T) {
	simulate(t, sandbox.Settings{Quotas: true}, func(a *account) {
		for range 4 {
			a.newVPC()
		}
		a.refuses("VpcLimitExceeded")(a.ec2.CreateVpc(ctx, &ec2.CreateVpcInput{CidrBlock: new("10.0.0.0/16")}))
		a.Configure(func(s *sandbox.Settings) { s.Quotas = false })
		a.newVPC()
	})
}

func TestClientKilledAfterAWrite(t *testing.T) {
	const latency = 50 * time.Millisecond
	simulate(t, sandbox.Settings{Latency: latency}, func(a *account) {
		doomed, kill := context.WithCancel(ctx)
		defer kill()
		a.Configure(func(s *sandbox.Settings) { s.AfterWrite = func(sandbox.Call) { kill() } })
		start := time.Now()
		must(a.ec2.DescribeVpcs(doomed, nil))
		a.equal(a.Calls(), []sandbox.Call{{Service: "ec2", Action: "DescribeVpcs", Start: start, End: start.Add(latency)}})
		a.equal(time.Since(start), latency)
		for range 2 {
			_, err := a.ec2.CreateVpc(doomed, &ec2.CreateVpcInput{CidrBlock: new("10.0.0.0/16")})
			a.equal(errors.Is(err, context.Canceled), true)
		}
		a.equal(a.count("ec2:vpc"), 2)
	})
}

func TestOverASocket(t *testing.T) {
	a := newAccount(t, sandbox.Options{})
	if err := a.Listen("127.0.0.1:0"); err != nil {
		t.Fatal(err)
	}
	defer a.Close()
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	a.config.BaseEndpoint, a.config.HTTPClient = new(a.Env()["AWS_ENDPOINT_URL"]), client
	a.ec2 = ec2.NewFromConfig(a.config)
	a.newVPC()
	must(a.ec2.DescribeVpcs(ctx, nil))

	response, err := client.Get(a.URL() + "/_sandbox/calls")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	var counts struct {
		Reads, Writes int
		Actions       map[string]int
	}
	if err := json.NewDecoder(response.Body).Decode(&counts); err != nil {
		t.Fatal(err)
	}
	a.equal([]int{counts.Reads, counts.Writes, counts.Actions["ec2:CreateVpc"]}, []int{1, 1, 1})
}
