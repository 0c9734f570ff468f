// Package state reads and writes a cluster's objects in the state store. Each is
// JSON with a format version, and one of a newer format is refused.
package state

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/slipway-k8s/slipway/internal/state/layout"
	"github.com/slipway-k8s/slipway/pkg/store"
)

const (
	formatVersion = 1
	// parallelCalls bounds the reads or deletes of one operation.
	parallelCalls = 32
)

// ErrNewerFormat means that a later version of Slipway wrote an object.
var ErrNewerFormat = errors.New("written by a newer version of slipway")

// A Cluster is the place of one cluster in a store. It need not exist.
type Cluster struct {
	Name string
	// Store is the cluster's directory, whose keys package layout names.
	Store store.Store

	root store.Store
}

// Open returns the place of the named cluster, without calling the store.
func Open(root store.Store, name string) (*Cluster, error) {
	if name == "" || strings.HasPrefix(name, ".") || strings.ContainsAny(name, `/\`) {
		return nil, fmt.Errorf("%q is not a cluster name", name)
	}
	return &Cluster{Name: name, Store: root.Sub(layout.Cluster(name)), root: root}, nil
}

// Names lists the directories of clusters, in one call. One whose creation was
// cut short has no spec.
func Names(ctx context.Context, root store.Store) ([]string, error) {
	return root.Sub(layout.Root).Dirs(ctx)
}

// List returns the spec of every cluster, sorted by name.
func List(ctx context.Context, root store.Store) ([]*Spec, error) {
	names, err := Names(ctx, root)
	if err != nil {
		return nil, err
	}
	specs := make([]*Spec, len(names))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelCalls)
	for i, name := range names {
		group.Go(func() error {
			c, err := Open(root, name)
			if err != nil {
				return nil // Not a directory of ours.
			}
			if specs[i], err = c.Spec(ctx); errors.Is(err, store.ErrNotFound) {
				return nil
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(specs, func(s *Spec) bool { return s == nil }), nil
}

// Lock takes the lock that every writer of the cluster must hold. See store.Acquire.
func (c *Cluster) Lock(ctx context.Context, opts store.LockOptions) (context.Context, *store.Lock, error) {
	ctx, lock, err := store.Acquire(ctx, c.Store, layout.Lock, opts)
	if _, held := errors.AsType[*store.LockedError](err); held {
		err = fmt.Errorf("cluster %s is %w\n  fix: wait for it with --lock-timeout; a dead holder's lock lapses within %s, and `slipway toolbox unlock` breaks it at once",
			c.Name, err, store.LeaseDuration)
	} else if errors.Is(err, store.ErrDamagedLock) {
		err = fmt.Errorf("%w\n  fix: remove it with `slipway toolbox unlock`", err)
	}
	return ctx, lock, err
}

// Remove deletes all of the cluster's objects but the lock, which the caller
// holds. The spec goes last, so that an interrupted removal can be run again.
func (c *Cluster) Remove(ctx context.Context) error {
	if err := c.clear(ctx); err != nil {
		return err
	}
	return c.Store.Delete(ctx, layout.Spec, store.Always)
}

// clear deletes everything but the spec and the lock.
func (c *Cluster) clear(ctx context.Context) error {
	entries, err := c.Store.List(ctx, "")
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelCalls)
	for _, e := range entries {
		if e.Key != layout.Spec && e.Key != layout.Lock {
			group.Go(func() error { return c.Store.Delete(ctx, e.Key, store.Always) })
		}
	}
	return group.Wait()
}

// header is the part that every format of every object shares.
type header struct {
	FormatVersion int `json:"formatVersion"`
}

func (h *header) format() *int { return &h.FormatVersion }

type versioned interface{ format() *int }

func (c *Cluster) read(ctx context.Context, key string, into versioned) (store.Version, error) {
	data, version, err := c.Store.Get(ctx, key)
	if err != nil {
		return "", err
	}
	// The header is read alone, because the rest of a newer format may not parse.
	var h header
	if err = json.Unmarshal(data, &h); err == nil {
		switch {
		case h.FormatVersion > formatVersion:
			return "", fmt.Errorf("%s/%s was %w (format %d; this one reads up to %d): upgrade slipway",
				c.Store.URL(), key, ErrNewerFormat, h.FormatVersion, formatVersion)
		case h.FormatVersion < 1:
			err = errors.New("it has no formatVersion")
		default:
			err = json.Unmarshal(data, into)
		}
	}
	if err != nil {
		return "", c.damaged(key, err)
	}
	return version, nil
}

func (c *Cluster) damaged(key string, err error) error {
	return fmt.Errorf("%s/%s is damaged: %w", c.Store.URL(), key, err)
}

func (c *Cluster) write(ctx context.Context, key string, object versioned, cond store.Condition) (store.Version, error) {
	*object.format() = formatVersion
	data, err := json.MarshalIndent(object, "", "  ")
	if err != nil {
		return "", err
	}
	return c.Store.Put(ctx, key, append(data, '\n'), cond)
}
