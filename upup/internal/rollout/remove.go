package rollout

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/slipway-k8s/slipway/pkg/api"
)

// Vacate readies cloud groups, given by id, for their deletion: it drains their
// nodes, and ends the machines that they have let go of. First it waits for the
// instance groups that are to take over. The caller holds the cluster's lock.
func (c *Cluster) Vacate(ctx context.Context, parts, successors []string, opts Options) error {
	r := c.newRoll(opts)
	v, err := r.observe(ctx, false)
	if err != nil {
		return err
	}
	leaving := func() (machines []*machine) {
		for _, g := range v.groups {
			machines = append(machines, filter(g.staying(), func(m *machine) bool { return slices.Contains(parts, m.part.ID) })...)
		}
		return machines
	}
	hasWorkers := slices.ContainsFunc(leaving(), func(m *machine) bool { return m.group.role == api.RoleNode })
	if hasWorkers && v.unreachable != nil && !errors.Is(v.unreachable, ErrNeverStarted) {
		return fmt.Errorf("a group cannot be drained before it is deleted: %w\n  fix: `slipway update cluster --cloudonly --yes` deletes it undrained", v.unreachable)
	}
	if slices.ContainsFunc(leaving(), func(m *machine) bool { return m.node != nil }) {
		p := &pool{groups: successors, due: map[string]bool{}}
		for _, m := range leaving() {
			if p.due[m.ID] = true; m.group.spec != nil { // It is only moving out of a zone.
				p.groups = append(p.groups, m.group.name)
			}
		}
		if len(p.groups) > 0 {
			if v, err = r.settle(ctx, p); err != nil {
				return err
			}
		}
		if err := r.drainTogether(ctx, filter(leaving(), func(m *machine) bool { return m.node != nil })); err != nil {
			return err
		}
	}
	return forEach(filter(leaving(), func(m *machine) bool { return m.Surged }), func(m *machine) error { return r.terminate(ctx, m) })
}

// drainTogether cordons all before it evicts from any, so that no pod moves twice.
func (r *roll) drainTogether(ctx context.Context, machines []*machine) error {
	err := forEach(machines, func(m *machine) error {
		_, err := r.cordon(ctx, m)
		return err
	})
	if err == nil {
		err = forEach(machines, func(m *machine) error { return r.drain(ctx, m) })
	}
	if err != nil {
		return errors.Join(err, forEach(machines, func(m *machine) error { return r.uncordon(ctx, m) }))
	}
	return nil
}
