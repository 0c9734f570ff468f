package rollout

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/pkg/api"
)

const (
	pollInterval = 3 * time.Second
	// remindEvery is how often the log repeats what is still waited for.
	remindEvery = time.Minute
	// maxProblems is the most that one message lists.
	maxProblems = 5
)

// A timeoutError ends a wait, and says what it was still waiting for.
type timeoutError struct {
	what     string
	after    time.Duration
	problems []string
}

func (e *timeoutError) Error() string {
	return fmt.Sprintf("gave up waiting for %s after %s:\n  %s", e.what, e.after, strings.Join(e.problems, "\n  "))
}

// await polls until check finds no problem, count times in a row.
func (r *roll) await(ctx context.Context, what string, timeout time.Duration, count int, check func() (problems []string, _ error)) error {
	var (
		began    = time.Now()
		told     []string
		lastTold time.Time
	)
	for passes := 0; ; {
		checked := time.Now()
		problems, err := check()
		if err != nil {
			return err
		}
		if more := len(problems) - maxProblems; more > 0 {
			problems = append(problems[:maxProblems], fmt.Sprintf("and %d more", more))
		}
		if len(problems) == 0 {
			if passes++; passes >= count {
				return nil
			}
		} else if passes = 0; timeout > 0 && time.Since(began) >= timeout {
			return &timeoutError{what, timeout, problems}
		} else if !slices.Equal(problems, told) || time.Since(lastTold) >= remindEvery {
			r.logf("waiting for %s: %s", what, strings.Join(problems, "; "))
			told, lastTold = problems, time.Now()
		}
		// A large cluster is slow to list, and is given as long to rest.
		if err := sleep(ctx, min(max(pollInterval, time.Since(checked)), 4*pollInterval)); err != nil {
			return err
		}
	}
}

// forgive lets a timeout pass, if the user chose not to fail on it.
func (r *roll) forgive(err error, ignore bool) error {
	if _, timedOut := errors.AsType[*timeoutError](err); timedOut && ignore {
		r.logf("going on, although we %v", err)
		return nil
	}
	return err
}

// observe is a look that knows of this run's writes. It also clears away the Nodes
// of machines that were drained and are gone.
func (r *roll) observe(ctx context.Context, withPods bool) (*view, error) {
	v, err := r.look(ctx, withPods)
	if err != nil {
		return nil, err
	}
	for id, m := range v.machines {
		m.Terminating = m.Terminating || r.ended[id]
	}
	for id := range r.surging {
		if m := v.machines[id]; m == nil || m.Surged || m.Terminating {
			delete(r.surging, id)
		}
	}
	for _, node := range v.nodes {
		if m := v.machines[node.Name]; annotated(node, drainingAnnotation) && (m == nil || m.Terminating) {
			if err := r.Kube.DeleteNode(ctx, node); err != nil {
				v.hasNodes, v.unreachable = false, err
			}
		}
	}
	return v, nil
}

// reach waits for the API, which an interrupted roll may have left restarting.
func (r *roll) reach(ctx context.Context) (v *view, err error) {
	err = r.await(ctx, "the API", r.ValidationTimeout, 1, func() (_ []string, err error) {
		switch v, err = r.observe(ctx, false); {
		case err != nil || v.unreachable == nil:
			return nil, err
		case errors.Is(v.unreachable, ErrNeverStarted):
			return nil, v.unreachable
		}
		return []string{v.unreachable.Error()}, nil
	})
	if err = r.forgive(err, r.IgnoreValidateErrors); err != nil && v != nil && ctx.Err() == nil {
		err = fmt.Errorf("%w\n  fix: --cloudonly does without the API, and so drains nothing", err)
	}
	return v, err
}

// settle waits until nothing blocks a pool, and returns the last view.
func (r *roll) settle(ctx context.Context, p *pool) (v *view, err error) {
	count := r.ValidateCount
	if r.Kube == nil {
		count = 1
	}
	err = r.await(ctx, "a healthy cluster", r.ValidationTimeout, count, func() (problems []string, err error) {
		if v, err = r.observe(ctx, true); err != nil {
			return nil, err
		}
		failures := p.blockers(v)
		if slices.ContainsFunc(failures, func(f Failure) bool { return f.Type == FailureAPI }) {
			causes, err := r.diagnose(ctx, v)
			if err != nil {
				return nil, err
			}
			failures = append(failures, filter(causes, func(f Failure) bool { return f.group.role == api.RoleControlPlane })...)
		} else {
			r.explain(ctx, failures[:min(len(failures), maxProblems)])
		}
		for _, f := range failures {
			problems = append(problems, f.Message)
		}
		if len(r.surging) > 0 {
			problems = append(problems, "the cloud does not list a replacement yet")
		}
		return problems, nil
	})
	return v, r.forgive(err, r.IgnoreValidateErrors)
}

// Converge is Roll, and then waits until all groups of opts.Roles are healthy: also
// those that are new, or whose last machine a killed run did not wait for.
func (c *Cluster) Converge(ctx context.Context, opts Options) error {
	plan, err := c.Plan(ctx, opts.Selection)
	if err != nil {
		return err
	}
	// A cluster that is starting has nothing to replace, and is only waited for.
	if c.Started || !plan.Empty() {
		if plan, err = c.Roll(ctx, opts); err != nil {
			return err
		}
	}
	p := &pool{}
	for _, g := range plan.Groups {
		p.groups = append(p.groups, g.Name)
	}
	_, err = c.newRoll(opts).settle(ctx, p)
	return err
}
