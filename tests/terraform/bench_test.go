package terraform_test

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/tests/internal/moto"
	"github.com/slipway-k8s/slipway/tests/internal/program"
)

// BenchmarkSideBySide takes one spec through its life on moto, directly and by way of OpenTofu.
// Writing the module and `tofu init` are not timed.
func BenchmarkSideBySide(b *testing.B) {
	const create = "create cluster --zones us-east-1a,us-east-1b,us-east-1c --control-plane-count 3 --topology private"
	for _, tool := range []string{"slipway", "tofu"} {
		b.Run(tool, func(b *testing.B) {
			seconds, calls := map[string]float64{}, map[string]int{}
			for b.Loop() {
				server := moto.Start(b)
				runner := program.Slipway(b, server.Env()).With(map[string]string{"SLIPWAY_CLUSTER_NAME": "k8s.example.com"})
				lines := [3]string{"update cluster --yes", "update cluster --detailed-exitcode", "delete cluster --yes"}
				if tool == "slipway" {
					runner.Run(b, 0, create)
				} else {
					runner.Run(b, 0, create+" --target terraform --out module")
					runner.Run(b, 0, "update cluster --target terraform --out module --allow-loss etcd-data")
					runner = newTofu(b, filepath.Join(runner.Dir, "module"), server.Env())
					lines = [3]string{"apply -auto-approve -parallelism 64", "plan -detailed-exitcode -parallelism 64", "destroy -auto-approve -parallelism 64"}
				}
				server.SetLatency(50 * time.Millisecond)
				for i, step := range []string{"create", "plan", "delete"} {
					server.TakeCalls()
					began := time.Now()
					runner.Run(b, 0, lines[i])
					seconds[step] += time.Since(began).Seconds()
					calls[step] = len(server.TakeCalls())
				}
			}
			b.ReportMetric(0, "ns/op")
			for step := range seconds {
				b.ReportMetric(seconds[step]/float64(b.N), step+"-s")
				b.ReportMetric(float64(calls[step]), step+"-calls")
			}
		})
	}
}
