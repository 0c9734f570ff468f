package graph

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
)

// step is a vertex of a walk. One with no work only carries order.
type step struct {
	work    func(context.Context) error
	next    []*step
	waiting atomic.Int32 // steps that have yet to finish before this one starts
}

func (s *step) after(earlier *step) {
	earlier.next = append(earlier.next, s)
	s.waiting.Add(1)
}

var errStopped = errors.New("stopped because another task failed")

// walk starts each step the moment those before it have finished. The first
// failure cancels the context: nothing new starts and waits end, while [Retry]
// lets the calls in flight finish. Steps that were only stopped report nothing.
func walk(ctx context.Context, steps []*step) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)

	var (
		running  sync.WaitGroup
		finished atomic.Int64
		mu       sync.Mutex // guards failures
		failures []error
		run      func(*step)
	)
	run = func(s *step) {
		if ctx.Err() != nil {
			return
		}
		if s.work != nil {
			if err := s.work(ctx); err != nil {
				if !interrupted(ctx, err) {
					mu.Lock()
					failures = append(failures, err)
					mu.Unlock()
				}
				stop(errStopped)
				return
			}
		}
		finished.Add(1)
		for _, next := range s.next {
			if next.waiting.Add(-1) == 0 {
				running.Go(func() { run(next) })
			}
		}
	}

	var roots []*step
	for _, s := range steps {
		if s.waiting.Load() == 0 {
			roots = append(roots, s)
		}
	}
	for _, s := range roots {
		running.Go(func() { run(s) })
	}
	running.Wait()

	switch {
	case len(failures) > 0:
		return errors.Join(failures...)
	case int(finished.Load()) == len(steps):
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	}
	return errors.New("the resources to delete depend on each other in a cycle")
}

// interrupted reports whether err says only that ctx has ended.
func interrupted(ctx context.Context, err error) bool {
	return ctx.Err() != nil && (errors.Is(err, ctx.Err()) || errors.Is(err, context.Cause(ctx)))
}
