//go:build linux

package bench_test

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/tests/internal/moto"
	"github.com/slipway-k8s/slipway/tests/internal/program"
)

var steps = []struct{ name, line string }{
	{"create", "update cluster --yes"},
	{"plan", "update cluster --detailed-exitcode"},
	{"change", "update cluster --yes"},
	{"delete", "delete cluster --yes"},
}

// A rig is a cloud that answers in 50 ms, and the real binary aimed at it.
type rig struct {
	slipway   program.Program
	takeCalls func() int
}

func BenchmarkSandbox(b *testing.B) {
	for _, c := range clouds {
		for _, groups := range []int{3, 100, 1000} {
			b.Run(fmt.Sprintf("%s/groups=%d", c.name, groups), func(b *testing.B) {
				c.live(b, groups, 0, onSandbox(b, ""))
			})
		}
	}
}

// BenchmarkThrottled has EC2's token buckets. The one that binds allows 50 launch templates at once, and then 5 a second.
func BenchmarkThrottled(b *testing.B) {
	for _, groups := range []int{100, 1000} {
		b.Run(fmt.Sprint("aws/groups=", groups), func(b *testing.B) {
			clouds[0].live(b, groups, time.Duration(groups+3-50)*time.Second/5, onSandbox(b, "--throttle"))
		})
	}
}

// BenchmarkMoto is the rig that kops was measured on.
func BenchmarkMoto(b *testing.B) {
	for _, groups := range []int{3, 53} {
		b.Run(fmt.Sprint("groups=", groups), func(b *testing.B) {
			server := moto.Start(b)
			server.SetLatency(latency)
			clouds[0].live(b, groups, 0, rig{program.Slipway(b, server.Env()), func() int { return len(server.TakeCalls()) }})
		})
	}
}

// live reports each step of the life of a cluster with so many groups of workers.
// rateFloor is the least time that the rate limits allow a create or a delete.
func (c cloud) live(b *testing.B, groups int, rateFloor time.Duration, r rig) {
	totals := map[string]float64{}
	slipway := r.slipway.With(map[string]string{"SLIPWAY_STATE_STORE": c.stateURL, "SLIPWAY_CLUSTER_NAME": clusterName})
	// A server's first calls load its tables and grow its heap, which is no cost of the client's.
	c.store(b, slipway, len(c.zones))
	slipway.Run(b, 0, steps[0].line)
	slipway.Run(b, 0, steps[len(steps)-1].line)
	for b.Loop() {
		c.store(b, slipway, groups)
		for _, step := range steps {
			if step.name == "change" {
				slipway.Run(b, 0, "edit instancegroup nodes-"+c.zones[0]+" --set spec.minSize=2 --set spec.maxSize=2")
			}
			r.takeCalls()
			began := time.Now()
			_, used := slipway.Measure(b, 0, step.line)
			totals[step.name+"-s"] += time.Since(began).Seconds()
			totals[step.name+"-calls"] += float64(r.takeCalls())
			totals[step.name+"-MB"] += float64(used.SysUsage().(*syscall.Rusage).Maxrss) / 1000
			floor := time.Duration(c.chains[step.name]) * latency
			if step.name == "create" || step.name == "delete" {
				floor = max(floor, rateFloor)
			}
			totals[step.name+"-floor-s"] += floor.Seconds()
		}
	}
	b.ReportMetric(0, "ns/op")
	for unit, total := range totals {
		b.ReportMetric(total/float64(b.N), unit)
	}
}

func (c cloud) store(b *testing.B, slipway program.Program, groups int) {
	flags := cmp.Or(map[string]string{"gce": "--project " + c.project + " --set spec.podCIDR=10.128.0.0/12"}[c.name], "--cloud aws")
	slipway.Run(b, 0, fmt.Sprintf("create cluster --zones %s --control-plane-zones %[1]s --topology private %s", strings.Join(c.zones, ","), flags))
	first := "nodes-" + c.zones[0]
	group := slipway.Run(b, 0, "get instancegroup "+first+" -o yaml")
	var more []string
	for i := len(c.zones); i < groups; i++ {
		more = append(more, strings.ReplaceAll(group, first, fmt.Sprint("extra-", i)))
	}
	if more != nil {
		check(b, os.WriteFile(filepath.Join(slipway.Dir, "more.yaml"), []byte(strings.Join(more, "\n---\n")), 0o600))
		slipway.Run(b, 0, "create -f more.yaml")
	}
}

// onSandbox starts it as a process of its own, since a child's peak memory includes its parent's.
func onSandbox(b *testing.B, flags string) rig {
	slipway := program.Slipway(b, nil)
	server := slipway.Command(b.Context(), fmt.Sprintf("sandbox serve --pending 0 --latency %s --env-file env %s", latency, flags))
	check(b, server.Start())
	b.Cleanup(func() { _ = server.Wait() }) // The benchmark's context has killed it.

	file, err := os.Open(filepath.Join(slipway.Dir, "env"))
	for deadline := time.Now().Add(time.Minute); err != nil && time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		file, err = os.Open(filepath.Join(slipway.Dir, "env"))
	}
	check(b, err)
	defer file.Close()
	env := map[string]string{}
	for lines := bufio.NewScanner(file); lines.Scan(); {
		key, value, _ := strings.Cut(strings.TrimPrefix(lines.Text(), "export "), "=")
		env[key] = value
	}

	seen := 0
	return rig{slipway.With(env), func() (calls int) {
		reply, err := http.Get(env["AWS_ENDPOINT_URL"] + "/_sandbox/calls")
		check(b, err)
		defer reply.Body.Close()
		var counts struct{ Total int }
		check(b, json.NewDecoder(reply.Body).Decode(&counts))
		calls, seen = counts.Total-seen, counts.Total
		return calls
	}}
}
