// Package crash_test kills the real binary between a write and its reply, and runs it again.
package crash_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/slipway-k8s/slipway/pkg/sandbox"
	"github.com/slipway-k8s/slipway/tests/internal/census"
	"github.com/slipway-k8s/slipway/tests/internal/program"
)

var every = flag.Int64("every", 0, "kill after each `N`th write; `make crash` gives 1")

const (
	apply  = "update cluster --yes"
	remove = "delete cluster --yes"
	// atOnce may pass the number of cores, since a rerun mostly waits for the listings to settle.
	atOnce = 12
)

type cloud struct{ name, stateURL, flags string }

var clouds = []cloud{
	{"aws", "s3://slipway-state", "--zones us-east-1a,us-east-1b,us-east-1c"},
	{"gce", "gs://slipway-state", "--zones us-central1-a,us-central1-b,us-central1-c --project " + sandbox.GCEProject},
}

func TestKilledAfterEachWrite(t *testing.T) {
	if *every <= 0 {
		t.Skip("run `make crash`, or give -every N for a sample")
	}
	for _, cloud := range clouds {
		t.Run(cloud.name, func(t *testing.T) {
			calm := newTrial(t, cloud)
			creates := calm.runAndKill(apply, 0)
			want := calm.added()
			deletes := calm.runAndKill(remove, 0)
			t.Logf("%d writes to create, %d to delete", creates, deletes)

			var trials errgroup.Group
			trials.SetLimit(atOnce)
			for n := *every; n <= max(creates, deletes); n += *every {
				trials.Go(func() error {
					t.Run(fmt.Sprint("write=", n), func(t *testing.T) { killTwice(t, cloud, min(n, creates), min(n, deletes), want) })
					return nil
				})
			}
			_ = trials.Wait() // Failures go to t.
		})
	}
}

// killTwice kills a create and then a delete. Retries and the lock's renewals make the number
// of writes vary, so if a run ends before its kill, the trial starts over and aims at its last write.
func killTwice(t *testing.T, c cloud, createAt, deleteAt int64, want map[string]int) {
	trial := newTrial(t, c)
	// What the killed run made is then hidden from the next one's first listings.
	trial.cloud.Configure(func(s *sandbox.Settings) { s.Lag = time.Second })
	if writes := trial.runAndKill(apply, createAt); writes < createAt {
		killTwice(t, c, writes, deleteAt, want)
		return
	}
	trial.finishCreate(want)
	if writes := trial.runAndKill(remove, deleteAt); writes < deleteAt {
		killTwice(t, c, createAt, writes, want)
		return
	}
	trial.finishDelete()
}

// A trial is a stored cluster, in a sandbox of its own.
type trial struct {
	*testing.T
	cloud   *sandbox.Sandbox
	slipway program.Program
	before  []sandbox.Resource
}

func newTrial(t *testing.T, c cloud) trial {
	sb := sandbox.New(sandbox.Options{Settings: sandbox.Settings{Pending: -1}})
	// No host boots here, so any file can stand for nodeup.
	nodeup := filepath.Join(t.TempDir(), "nodeup")
	if err := os.WriteFile(nodeup, []byte("nodeup"), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := sb.Listen("127.0.0.1:0"); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = sb.Close() })
	env := map[string]string{"SLIPWAY_STATE_STORE": c.stateURL, "SLIPWAY_CLUSTER_NAME": "k8s.example.com", "SLIPWAY_NODEUP": nodeup}
	tr := trial{t, sb, program.Slipway(t, sb.Env()).With(env), sb.Inventory()}
	tr.slipway.Run(t, 0, "create cluster --topology private --control-plane-count 3 "+c.flags)
	return tr
}

func (t trial) added() map[string]int { return census.Added(t.before, t.cloud.Inventory()) }

// runAndKill sends SIGKILL once the nth write has taken effect, or never for 0. It returns the number of writes.
func (t trial) runAndKill(line string, n int64) int64 {
	ctx, kill := context.WithCancel(t.Context())
	defer kill()
	var writes atomic.Int64
	ended := make(chan struct{})
	t.cloud.Configure(func(s *sandbox.Settings) {
		s.AfterWrite = func(sandbox.Call) {
			if count := writes.Add(1); n > 0 && count >= n {
				kill()
				<-ended // so that the reply never arrives
			}
		}
	})
	output, err := t.slipway.Command(ctx, line).CombinedOutput()
	t.cloud.Configure(func(s *sandbox.Settings) { s.AfterWrite = nil })
	close(ended)
	if killed := ctx.Err() != nil; killed != (err != nil) {
		t.Fatalf("slipway %s, to be killed at write %d, ended after %d: %v\n%s", line, n, writes.Load(), err, output)
	}
	return writes.Load()
}

func (t trial) finishCreate(want map[string]int) {
	t.slipway.Run(t, 0, "toolbox unlock --yes")
	t.slipway.Run(t, 0, apply)
	time.Sleep(time.Second)
	t.slipway.Run(t, 0, "update cluster --detailed-exitcode")
	if diff := census.Diff(want, t.added()); diff != "" {
		t.Errorf("the resources are not those of an undisturbed build:\n%s", diff)
	}
}

func (t trial) finishDelete() {
	t.slipway.Run(t, 0, "toolbox unlock --yes")
	if output, err := t.slipway.Command(t.Context(), remove).CombinedOutput(); err != nil && !strings.Contains(string(output), `cluster "k8s.example.com" not found`) {
		t.Fatalf("the second deletion: %v\n%s", err, output)
	}
	var left []string
	for line := range strings.Lines(census.Changes(t.before, t.cloud.Inventory())) {
		// AWS makes these once for the whole account.
		if !strings.HasPrefix(line, "added: iam:role AWSServiceRoleFor") {
			left = append(left, line)
		}
	}
	if left != nil {
		t.Errorf("the deletion did not leave the cloud as it was:\n%s", strings.Join(left, ""))
	}
}
