package upup

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/internal/state/layout"
	"github.com/slipway-k8s/slipway/pkg/api"
	"github.com/slipway-k8s/slipway/pkg/graph"
	"github.com/slipway-k8s/slipway/pkg/store"
)

// emptyingTime is how long after a teardown the listings may go on showing something.
const emptyingTime = 2 * time.Minute

// DeleteOptions adjust PlanDelete and Delete.
type DeleteOptions struct {
	// Unregister deletes only the cluster's state, and leaves the cloud as it is.
	Unregister bool
	// Review, if set, sees Delete's plan before anything is deleted. An error ends the run.
	Review func(*Plan) error
}

// PlanDelete lists what Delete would remove from the cloud. It writes nothing.
func (c *Client) PlanDelete(ctx context.Context, name string, opts DeleteOptions) (*Plan, error) {
	r, err := c.load(ctx, name)
	if err != nil {
		return nil, err
	}
	return r.planDelete(ctx, opts, false)
}

// Delete removes all that a cluster and its controllers made, and then its state,
// keys and backups. If anything is left in the cloud, the state stays, so that
// Delete can be run again. It returns the plan that it began with.
func (c *Client) Delete(ctx context.Context, name string, opts DeleteOptions) (*Plan, error) {
	// What can be refused without the lock is refused with no write at all.
	r, err := c.load(ctx, name)
	if err != nil {
		return nil, err
	}
	if err := r.checkUnprotected(); err != nil {
		return nil, err
	}
	var plan *Plan
	err = c.whileLocked(ctx, r.Cluster, "delete cluster", func(ctx context.Context) error {
		r, err := c.load(ctx, name)
		if err != nil {
			return err
		}
		if plan, err = r.planDelete(ctx, opts, true); err != nil {
			return err
		}
		if opts.Review != nil {
			if err := opts.Review(plan); err != nil {
				return err
			}
		}
		if err := r.tearDown(ctx, plan.engine); err != nil {
			return fmt.Errorf("%w\nThe cluster's state is kept, so that the deletion can be run again", err)
		}
		return r.Remove(ctx)
	})
	return plan, err
}

func (r *record) planDelete(ctx context.Context, opts DeleteOptions, locked bool) (*Plan, error) {
	if err := r.checkUnprotected(); err != nil {
		return nil, err
	}
	if opts.Unregister {
		plan := &Plan{engine: &graph.Plan{}}
		if r.wasApplied() {
			plan.Warnings.Warnf(api.Location{}, "without its state, Slipway can never update or delete what cluster %s has in the cloud", r.Name)
		}
		return plan, nil
	}
	var engine *graph.Plan
	ctx = graph.Observing(ctx)
	err := together(
		func() error {
			_, err := r.checkAccount(ctx)
			return err
		},
		func() error {
			err := r.cloud.CheckOwnership(ctx)
			if err != nil && !r.wasApplied() {
				return fmt.Errorf("%w\n  fix: Slipway has built nothing for this spec, so --unregister is enough to delete it", err)
			}
			return err
		},
		func() (err error) {
			engine, err = r.settle(ctx, locked, r.survey)
			return err
		},
	)
	if err != nil {
		return nil, err
	}
	return &Plan{Changes: engine.Changes, engine: engine}, nil
}

// survey lists all that the cluster has in the cloud, as the plan of an empty graph.
// Controllers mark their resources by the cluster's name alone, so none of those
// can belong to a cluster that was never built.
func (r *record) survey(ctx context.Context) (*graph.Plan, error) {
	kinds := r.cloud.Kinds(r.applied.Footprint, r.wasApplied())
	return graph.NewPlan(ctx, &graph.Graph{}, kinds, graph.Options{Teardown: r.wasApplied()})
}

// tearDown applies a survey, and more until one is empty: controllers go on making
// things for as long as their hosts run.
func (r *record) tearDown(ctx context.Context, plan *graph.Plan) error {
	if plan.Empty() {
		return nil
	}
	// A later apply must not use the tokens of what is about to go.
	if err := r.Store.Delete(ctx, layout.Intent, store.Always); err != nil {
		return err
	}
	var deadline time.Time
	return graph.Wait(ctx, "the listings to be empty", func() (bool, error) {
		err := plan.Apply(ctx, graph.ApplyOptions{})
		if err != nil {
			return false, err
		}
		if deadline.IsZero() {
			deadline = time.Now().Add(emptyingTime)
		}
		if plan, err = r.survey(ctx); err != nil {
			return false, err
		}
		if !plan.Empty() && time.Now().After(deadline) {
			var left []string
			for _, c := range plan.Changes {
				left = append(left, fmt.Sprintf("%s (%s)", c.Address, c.ID))
			}
			return false, fmt.Errorf("%s after their deletion, the cloud still lists %s", emptyingTime, strings.Join(left, ", "))
		}
		return plan.Empty(), nil
	})
}
