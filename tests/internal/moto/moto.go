// Package moto runs moto, an imitation of AWS written by others, for tests and benchmarks.
package moto

import (
	"bufio"
	"io"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/route53"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/slipway-k8s/slipway/tests/internal/program"
)

// The account starts as the sandbox's does.
const (
	Region     = "us-east-1"
	Bucket     = "slipway-state"
	HostedZone = "example.com"
)

const dummyKey = "testing"

// Server is a running moto behind its proxy.
type Server struct {
	proxy
	URL string
}

// Start runs a moto of its own, on loopback, until the test ends. It skips the test
// unless SLIPWAY_TEST_MOTO names a Python that has moto installed.
func Start(t testing.TB) *Server {
	t.Helper()
	python := os.Getenv("SLIPWAY_TEST_MOTO")
	if python == "" {
		t.Skip("set SLIPWAY_TEST_MOTO to a Python that has moto installed")
	}
	s := &Server{}
	s.moto = launch(t, python)
	s.transport.DisableCompression = true
	front := httptest.NewServer(&s.proxy)
	t.Cleanup(front.Close)
	s.URL = front.URL

	if _, err := s.S3().CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: new(Bucket)}); err != nil {
		t.Fatal(err)
	}
	zone := &route53.CreateHostedZoneInput{Name: new(HostedZone), CallerReference: new(HostedZone)}
	if _, err := route53.NewFromConfig(s.Config()).CreateHostedZone(t.Context(), zone); err != nil {
		t.Fatal(err)
	}
	s.TakeCalls()
	return s
}

var (
	listening = regexp.MustCompile(`Running on http://(127\.0\.0\.1:\d+)`)
	accessLog = regexp.MustCompile(`^127\.0\.0\.1 - - `)
)

// launch returns moto's address once it listens. A failed test shows what moto printed.
func launch(t testing.TB, python string) string {
	t.Helper()
	script := filepath.Join(program.Root(), "tests", "moto", "mended_moto.py")
	cmd := exec.CommandContext(t.Context(), python, script, "-H", "127.0.0.1", "-p", "0")
	cmd.Env = append(os.Environ(), "MOTO_AMIS_PATH="+writeImages(t), "MOTO_IAM_LOAD_MANAGED_POLICIES=false", "AWS_EC2_METADATA_DISABLED=true")
	stderr, err := cmd.StderrPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		t.Fatalf("starting moto: %v", err)
	}
	address, log := make(chan string, 1), make(chan string, 1)
	go func() {
		log <- watch(stderr, address)
		close(address)
	}()
	t.Cleanup(func() {
		if text := <-log; t.Failed() {
			t.Logf("moto printed:\n%s", text)
		}
		_ = cmd.Wait() // the test's context has killed it
	})
	found, ok := <-address
	if !ok {
		t.Fatal("moto ended before it listened")
	}
	return found
}

// watch sends the address that moto announces, and returns all else of note once moto has ended.
func watch(stderr io.Reader, address chan<- string) string {
	var log strings.Builder
	for lines := bufio.NewReader(stderr); ; {
		line, err := lines.ReadString('\n')
		if match := listening.FindStringSubmatch(line); match != nil {
			address <- match[1]
		} else if !accessLog.MatchString(line) {
			log.WriteString(line)
		}
		if err != nil {
			return log.String()
		}
	}
}

// Env holds the variables that point a program at this moto and its state store.
func (s *Server) Env() map[string]string {
	return map[string]string{
		"AWS_ENDPOINT_URL":          s.URL,
		"AWS_REGION":                Region,
		"AWS_ACCESS_KEY_ID":         dummyKey,
		"AWS_SECRET_ACCESS_KEY":     dummyKey,
		"AWS_EC2_METADATA_DISABLED": "true",
		"SLIPWAY_STATE_STORE":       "s3://" + Bucket,
	}
}

// Config points the SDK's clients at this moto. They do not retry: moto's errors are never transient.
func (s *Server) Config() aws.Config {
	return aws.Config{
		Region:           Region,
		BaseEndpoint:     &s.URL,
		Credentials:      credentials.NewStaticCredentialsProvider(dummyKey, dummyKey, ""),
		RetryMaxAttempts: 1,
	}
}

// S3 returns a client for this moto's buckets.
func (s *Server) S3() *s3.Client {
	return s3.NewFromConfig(s.Config(), func(o *s3.Options) { o.UsePathStyle = true })
}
