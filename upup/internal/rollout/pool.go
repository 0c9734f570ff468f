package rollout

import (
	"slices"

	"github.com/slipway-k8s/slipway/pkg/api"
)

// A pool is the machines that are replaced at one pace: a group, or the whole
// control plane. Its methods only decide.
type pool struct {
	name   string
	role   api.Role
	groups []string
	// due is fixed at the start, so a roll ends whatever its new machines are like.
	due map[string]bool
	// surge and unavailable are counts. Their sum is at least 1.
	surge, unavailable int
	// keep is drainAndTerminate: false.
	keep bool
}

// pools returns those that have work, in order.
func pools(v *view, plan *Plan) (all []*pool) {
	for _, entry := range plan.Groups {
		g := v.group(entry.Name)
		if entry.NeedUpdate == 0 {
			continue
		}
		p := newPool(g)
		if last := len(all) - 1; last >= 0 && p.role == api.RoleControlPlane && all[last].role == p.role && all[last].keep == p.keep {
			p = all[last]
		} else {
			all = append(all, p)
		}
		p.groups = append(p.groups, g.name)
		for _, instance := range entry.Instances {
			p.due[instance.ID] = len(instance.Reasons) > 0
		}
	}
	return all
}

func newPool(g *group) *pool {
	pace := g.spec.Spec.RollingUpdate
	p := &pool{name: "group " + g.name, role: g.role, due: map[string]bool{}, keep: !api.IsTrue(pace.DrainAndTerminate)}
	p.surge, p.unavailable = pace.MaxSurge.RoundUp(g.target), pace.MaxUnavailable.RoundDown(g.target)
	if pace.MaxUnavailable.Value > 0 || p.surge == 0 {
		p.unavailable = max(p.unavailable, 1)
	}
	if g.role == api.RoleControlPlane {
		p.name, p.surge, p.unavailable = "the control plane", 0, 1
	}
	return p
}

// forOne sets aside the group's own pace, for a machine that the user named.
func (p *pool) forOne(surge bool) {
	p.surge, p.unavailable, p.keep = 0, 1, false
	if surge && p.role != api.RoleControlPlane {
		p.surge, p.unavailable = 1, 0
	}
}

func (p *pool) has(g *group) bool { return g != nil && slices.Contains(p.groups, g.name) }

// A census sorts a pool's machines by what is to be done with them.
type census struct {
	// begun were being taken down by an earlier run.
	begun []*machine
	// broken do no work, so replacing them costs nothing.
	broken []*machine
	// surged have a replacement, and waiting have none.
	surged, waiting []*machine
	// proven says that the group has a machine which stays.
	proven bool
}

func (c census) remaining() int { return len(c.begun) + len(c.broken) + len(c.surged) + len(c.waiting) }

func (p *pool) census(v *view) (c census) {
	for _, g := range filter(v.groups, p.has) {
		for _, m := range g.staying() {
			_, failing := v.hostFailure(m)
			switch {
			case !p.due[m.ID]:
				c.proven = true
			// The replacement of a control-plane host waits for that host's volumes.
			case annotated(m.node, drainingAnnotation) || m.Surged && p.role == api.RoleControlPlane:
				c.begun = append(c.begun, m)
			case failing && v.hasNodes:
				c.broken = append(c.broken, m)
			case m.Surged:
				c.surged = append(c.surged, m)
			default:
				c.waiting = append(c.waiting, m)
			}
		}
	}
	return c
}

// blockers are the failures that must clear before the pool's next wave.
func (p *pool) blockers(v *view) []Failure {
	c := p.census(v)
	switch {
	case len(c.begun) > 0 && !p.keep:
		return nil // Their pods may be what the cluster is waiting for.
	case p.role == api.RoleBastion || !v.hasNodes && v.unreachable == nil:
		return filter(v.cloudFailures(), func(f Failure) bool { return p.has(f.group) })
	}
	return filter(v.failures(), func(f Failure) bool {
		switch {
		case f.machine != nil && p.due[f.machine.ID]:
			return false
		case f.Type == FailureAPI || p.has(f.group):
			return true
		case len(c.broken) > 0:
			return false // They may be the cause, and the roll the cure.
		}
		return f.group == nil || f.group.role == api.RoleControlPlane
	})
}

// wave chooses the machines to take down now, and those to start a replacement
// for after that. Once there are no blockers, each machine that is not due is
// healthy and the groups are at their size, so that at most p.unavailable go
// without a replacement.
func (p *pool) wave(c census) (retire, surge []*machine) {
	canSurge, canLose := p.surge, p.unavailable
	// A template that no machine has yet is tried on one.
	if !c.proven {
		canSurge = min(canSurge, 1)
		canLose = min(canLose, 1-canSurge)
	}
	switch {
	case len(c.begun) > 0:
		return c.begun, nil
	case len(c.broken) > 0:
		return first(c.broken, canSurge+canLose), nil
	}
	lost := first(c.waiting, canLose)
	return slices.Concat(c.surged, lost), first(c.waiting[len(lost):], canSurge)
}

// controlPlaneCandidates are those of which etcd's health picks the next.
func (c census) controlPlaneCandidates() []*machine {
	if down := slices.Concat(c.begun, c.broken); len(down) > 0 {
		return down
	}
	return c.waiting
}

func first(machines []*machine, n int) []*machine { return machines[:min(n, len(machines))] }
