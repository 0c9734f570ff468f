package upup_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/pkg/api"
	"github.com/slipway-k8s/slipway/pkg/sandbox"
	"github.com/slipway-k8s/slipway/upup"
)

var seeds = flag.Int("seeds", 6, "how many random rolls to make on each cloud")

// A trial is a random cluster, with a random pace and random misfortunes.
type trial struct {
	controlPlanes, workers int32
	maxSurge, unavailable  string
	// force rolls with no change to the spec.
	force bool
	// What is wrong beforehand: workers that are not ready, and one etcd member.
	unready    int
	sickMember bool
	// vanish is when a worker is terminated by someone else, if not zero.
	vanish time.Duration
	// kills holds, for each run but the last, how many writes it lives for.
	kills []int64
	cloud sandbox.Settings
}

func newTrial(r *rand.Rand) trial {
	pick := func(values ...string) string { return values[r.IntN(len(values))] }
	t := trial{
		controlPlanes: 1 + 2*r.Int32N(2), workers: 1 + r.Int32N(6), force: r.IntN(4) == 0,
		maxSurge: pick("0", "0", "1", "2", "30%", "100%"), unavailable: pick("0", "0", "1", "2", "10%", "50%"),
		cloud: sandbox.Settings{Pending: time.Duration(1+r.IntN(4000)) * time.Millisecond, Lag: time.Duration(r.IntN(2)*r.IntN(4)) * time.Second},
	}
	if t.maxSurge == "0" && t.unavailable == "0" {
		t.unavailable = "1"
	}
	t.unready, t.sickMember = r.IntN(3)/2*r.IntN(int(t.workers)+1), t.controlPlanes == 3 && r.IntN(2) == 0
	if r.IntN(3) == 0 {
		t.vanish = time.Duration(1+r.IntN(200)) * time.Second
	}
	for range r.IntN(5) {
		t.kills = append(t.kills, 1+r.Int64N(12))
	}
	if r.IntN(2) == 0 {
		t.cloud.ErrorRate, t.cloud.LostReplyRate = 0.03, 0.15
	}
	return t
}

// limits works the pace out anew, so as not to share a mistake with the product.
func (t trial) limits() (surge, unavailable int) {
	amount := func(text string, roundUp int) (n int) {
		n, _ = strconv.Atoi(strings.TrimSuffix(text, "%")) // An unset amount is 0.
		if strings.HasSuffix(text, "%") {
			return max(1, (n*int(t.workers)+roundUp)/100)
		}
		return n
	}
	return amount(t.maxSurge, 99), amount(t.unavailable, 0)
}

func TestRandomRollsKeepTheirPromises(t *testing.T) {
	for i, c := range []cloud{onAWS, onGCE} {
		for seed := range *seeds {
			t.Run(fmt.Sprintf("%s/%d", c.name, seed), func(t *testing.T) {
				c.run(t, newTrial(rand.New(rand.NewPCG(uint64(seed), uint64(i)))).run)
			})
		}
	}
}

func (t trial) run(w *world) {
	w.Logf("%+v", t)
	f := w.launch(t.controlPlanes, t.workers, "spec.rollingUpdate.maxSurge="+t.maxSurge, "spec.rollingUpdate.maxUnavailable="+t.unavailable)
	old := f.living("")
	if !t.force {
		f.outdate()
	}
	f.locked(func() {
		for _, h := range f.where(func(h *host) bool { return h.role == api.RoleNode })[:t.unready] {
			h.unready = true
		}
		f.where(func(h *host) bool { return h.role == api.RoleControlPlane })[t.controlPlanes-1].etcdOut = t.sickMember
	})
	var vanished *host
	t.watch(f, &vanished)
	w.Configure(func(s *sandbox.Settings) { *s = t.cloud })
	if t.vanish > 0 {
		timer := time.AfterFunc(t.vanish, func() {
			if workers := f.living(api.RoleNode); len(workers) > 0 {
				f.locked(func() { vanished = workers[len(workers)-1] })
				f.destroy(vanished.id)
			}
		})
		defer timer.Stop()
	}

	opts := f.rollOptions()
	opts.Force = t.force
	finished := false
	for _, writes := range t.kills {
		if finished = finished || !f.killed(writes, func(ctx context.Context, c *upup.Client) error {
			_, err := c.Roll(ctx, clusterName, opts)
			return err
		}); !finished {
			// An update must leave a surge alone.
			w.check(w.apply())
			finished = t.force && !f.hasUnfinished() && !slices.ContainsFunc(old, func(h *host) bool { return slices.Contains(f.living(""), h) })
		}
	}
	opts.Force = t.force && !finished
	w.check(f.roll(opts))
	time.Sleep(t.vanish + 2*reapTime)

	f.isTidy(int(t.controlPlanes + t.workers))
	f.locked(func() {
		for _, h := range old {
			if h.alive() {
				w.Errorf("%s was not replaced", h.id)
			}
		}
		for _, h := range f.stopped {
			if h != vanished && !slices.Contains(idsOf(old), h.id) {
				w.Errorf("%s is new, and was replaced too", h.id)
			}
		}
	})
}

// watch fails the test at the moment that a promise is broken.
func (t trial) watch(f *fleet, vanished **host) {
	surge, unavailable := t.limits()
	workers := func(keep func(*host) bool) int {
		return len(f.where(func(h *host) bool { return h.role == api.RoleNode && keep(h) }))
	}
	leavesService := func(h *host) {
		least := int(t.workers) - unavailable
		if *vanished != nil {
			least--
		}
		if left := workers((*host).serving) - 1; h.role == api.RoleNode && left < least {
			f.Errorf("without %s, %d workers serve, and %d must", h.id, left, least)
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.onCordon = leavesService
	f.onBoot = func(*host) {
		// GCE's replacement is asked for just before the old VM is deleted.
		most := int(t.workers) + surge + map[string]int{"gce": 1}[f.cloud.name]
		if n := workers((*host).alive); n > most {
			f.Errorf("%d workers run, and at most %d may", n, most)
		}
	}
	began := time.Now()
	f.onStop = func(h *host) {
		if h == *vanished {
			return
		}
		if h.serving() {
			f.Errorf("%s was terminated without a cordon", h.id)
		}
		if h.ready() && slices.ContainsFunc(f.pods, func(p *webPod) bool { return p.host == h }) {
			f.Errorf("%s was terminated with pods on it", h.id)
		}
		switch voters := len(f.where((*host).votes)); {
		case h.role == api.RoleNode && len(f.where(func(h *host) bool { return h.role == api.RoleControlPlane && h.alive() && h.born.Before(began) })) > 0:
			f.Errorf("%s went before the control plane", h.id)
		case h.role == api.RoleControlPlane && len(f.snapshots) == 0:
			f.Errorf("%s went with no snapshot taken", h.id)
		case h.votes() && t.controlPlanes == 3 && voters < 3:
			f.Errorf("without %s, etcd has %d members of 3", h.id, voters-1)
		}
	}
}

// A mortal is a process that dies once it has made a number of writes.
type mortal struct {
	writes atomic.Int64
	dead   atomic.Bool
	die    func()
}

type mortalLine struct {
	*mortal
	next http.RoundTripper
	// wrote reports whether the request that just ended was a write.
	wrote func(*http.Request) bool
}

func (l mortalLine) RoundTrip(r *http.Request) (*http.Response, error) {
	if !l.dead.Load() {
		response, err := l.next.RoundTrip(r)
		if l.wrote(r) && l.writes.Add(-1) == 0 {
			l.dead.Store(true)
			l.die()
		}
		if !l.dead.Load() {
			return response, err
		}
	}
	return nil, errors.New("the process is dead")
}

// killed runs a command that dies, with no clean-up, after some writes to the cloud,
// the store or Kubernetes. It reports false if the command finished first.
func (f *fleet) killed(writes int64, command func(context.Context, *upup.Client) error) bool {
	ctx, cancel := context.WithCancel(f.Context())
	defer cancel()
	m := &mortal{die: cancel}
	m.writes.Store(writes)
	var pending atomic.Int64
	f.Configure(func(s *sandbox.Settings) {
		s.AfterWrite = func(c sandbox.Call) {
			if !inStore(c) {
				pending.Add(1)
			}
		}
	})
	client := f.open(mortalLine{m, f.Transport(), func(r *http.Request) bool {
		target := r.URL.Path + r.URL.RawQuery
		return pending.Swap(0) > 0 || r.Method != http.MethodGet && (strings.Contains(target, "unfinished.json") || strings.Contains(target, "keysets.json"))
	}})
	client.UseKubernetes(mortalLine{m, f, func(r *http.Request) bool { return r.Method != http.MethodGet }})
	ended := make(chan error, 1)
	go func() { ended <- command(ctx, client) }()
	f.Cleanup(func() { <-ended })
	select {
	case err := <-ended:
		if ended <- err; !m.dead.Load() {
			f.check(err)
			return false
		}
	case <-ctx.Done():
	}
	f.Log("killed")
	f.check(f.client.Unlock(f.Context(), clusterName))
	time.Sleep(5 * time.Second)
	return true
}
