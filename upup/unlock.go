package upup

import (
	"context"
	"errors"

	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/internal/state/layout"
	"github.com/slipway-k8s/slipway/pkg/store"
)

// LockHolder returns who holds a cluster's lock, or nil. The cluster need not
// exist: a creation or a deletion that was killed leaves a lock and no spec.
func (c *Client) LockHolder(ctx context.Context, name string) (*store.Holder, error) {
	cluster, err := state.Open(c.store, name)
	if err != nil {
		return nil, err
	}
	holder, err := store.LockHolder(ctx, cluster.Store, layout.Lock)
	if errors.Is(err, store.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return &holder, nil
}

// Unlock breaks a cluster's lock. A holder that is alive stops within seconds.
func (c *Client) Unlock(ctx context.Context, name string) error {
	cluster, err := state.Open(c.store, name)
	if err != nil {
		return err
	}
	return store.BreakLock(ctx, cluster.Store, layout.Lock)
}

// clearStrayLock removes what a deletion leaves that was killed just before its end.
func (c *Client) clearStrayLock(ctx context.Context, name string) error {
	if holder, err := c.LockHolder(ctx, name); holder == nil {
		return err
	}
	cluster, err := state.Open(c.store, name)
	if err != nil {
		return err
	}
	return c.whileLocked(ctx, cluster, "delete cluster", func(context.Context) error { return nil })
}
