// Package connect builds AWS and Google client settings from the environment.
//
// Every function takes an optional http.RoundTripper. With nil, clients use
// the network, through a connection pool sized for a whole apply.
package connect

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/ec2rolecreds"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	"golang.org/x/oauth2"
	"google.golang.org/api/option"
	htransport "google.golang.org/api/transport/http"
)

// callsInFlight is the most calls that a run makes at once. A smaller pool
// would pay for a new TLS handshake on most of them.
const callsInFlight = 64

func widenPool(t *http.Transport) {
	t.MaxIdleConnsPerHost = callsInFlight
	t.MaxIdleConns = 4 * callsInFlight
}

// AWS loads the SDK's usual configuration. An empty region leaves the choice to
// the environment. The SDK's own retries are off, because callers classify
// errors and back off themselves.
func AWS(ctx context.Context, region string, transport http.RoundTripper) (aws.Config, error) {
	// Loading fails with any other kind of client if a CA bundle is configured.
	options := []func(*config.LoadOptions) error{
		config.WithRegion(region),
		config.WithHTTPClient(awshttp.NewBuildableClient().WithTransportOptions(widenPool)),
	}
	custom := &http.Client{
		Transport: transport,
		// A signed request is void at any other address.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	if transport != nil {
		options = append(options, config.WithEC2RoleCredentialOptions(func(o *ec2rolecreds.Options) {
			o.Client = imds.New(imds.Options{HTTPClient: custom})
		}))
	}
	cfg, err := config.LoadDefaultConfig(ctx, options...)
	if err != nil {
		return aws.Config{}, fmt.Errorf("loading the AWS configuration: %w", err)
	}
	if transport != nil {
		cfg.HTTPClient = custom
	}
	// Set after loading, so that credential providers keep their retries.
	cfg.Retryer = func() aws.Retryer { return aws.NopRetryer{} }
	cfg.RetryMaxAttempts = 0
	return cfg, nil
}

// Google is an authenticated connection to Google's APIs. Their clients can share one.
type Google struct {
	client   *http.Client
	endpoint string
}

// NewGoogle authenticates with GOOGLE_OAUTH_ACCESS_TOKEN, or else with
// Application Default Credentials. SLIPWAY_GCE_ENDPOINT, if set, is the base URL
// of every API.
func NewGoogle(ctx context.Context, transport http.RoundTripper) (*Google, error) {
	if transport == nil {
		pool := &http.Transport{Proxy: http.ProxyFromEnvironment}
		if standard, ok := http.DefaultTransport.(*http.Transport); ok {
			pool = standard.Clone()
		}
		widenPool(pool)
		transport = pool
	}
	options := []option.ClientOption{
		option.WithScopes("https://www.googleapis.com/auth/cloud-platform"),
		option.WithTelemetryDisabled(),
	}
	if token := os.Getenv("GOOGLE_OAUTH_ACCESS_TOKEN"); token != "" {
		options = append(options, option.WithTokenSource(oauth2.StaticTokenSource(&oauth2.Token{AccessToken: token})))
	}
	// The token source keeps this context for every later refresh.
	ctx = context.WithValue(context.WithoutCancel(ctx), oauth2.HTTPClient, &http.Client{Transport: transport})
	authenticated, err := htransport.NewTransport(ctx, transport, options...)
	if err != nil {
		return nil, fmt.Errorf("no Google credentials (run `gcloud auth application-default login`, or set GOOGLE_OAUTH_ACCESS_TOKEN): %w", err)
	}
	return &Google{
		client:   &http.Client{Transport: authenticated},
		endpoint: strings.TrimRight(os.Getenv("SLIPWAY_GCE_ENDPOINT"), "/"),
	}, nil
}

// Options returns the arguments for an API's NewService. basePath is the path
// in that API's own base URL: "compute/v1/", "storage/v1/", or "" for those that
// use the bare host, such as DNS, IAM and KMS.
func (g *Google) Options(basePath string) []option.ClientOption {
	options := []option.ClientOption{option.WithHTTPClient(g.client)}
	if g.endpoint != "" {
		options = append(options, option.WithEndpoint(g.endpoint+"/"+basePath))
	}
	return options
}
