package upup

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"

	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/pkg/api"
	"github.com/slipway-k8s/slipway/pkg/graph"
	"github.com/slipway-k8s/slipway/pkg/pki"
	"github.com/slipway-k8s/slipway/pkg/store"
)

// A revision is a change to one cluster's stored spec. It is prepared, and so
// checked, before the lock is taken: bad input writes nothing at all.
type revision struct {
	client  *Client
	cluster *state.Cluster
	// change alters a copy of the stored manifest, which has no Cluster if there is none.
	change func(*api.Manifest) error
	// offline skips the checks against the cloud, which a removal has no need of.
	offline bool

	stored   *state.Spec // nil for a new cluster
	revised  *api.Manifest
	keysets  *pki.Keysets // of a new cluster
	warnings api.Diagnostics
}

func (c *Client) revise(name string, change func(*api.Manifest) error) (*revision, error) {
	cluster, err := state.Open(c.store, name)
	return &revision{client: c, cluster: cluster, change: change}, err
}

func (r *revision) prepare(ctx context.Context) error {
	var missing error
	if r.stored, missing = r.cluster.Spec(ctx); missing == nil {
		r.revised = r.stored.Manifest.DeepCopy()
	} else if errors.Is(missing, store.ErrNotFound) {
		r.revised = &api.Manifest{}
	} else {
		return missing
	}
	if err := r.change(r.revised); errors.Is(err, errNoCluster) {
		return missing
	} else if err != nil {
		return err
	}
	diags, err := r.check(ctx)
	if r.warnings = diags.Warnings(); err != nil {
		return err
	}
	return diags.Err()
}

// errNoCluster is how a change says that it needs a stored cluster.
var errNoCluster = errors.New("no such cluster")

// check pins what the revised spec leaves open, and validates it.
func (r *revision) check(ctx context.Context) (api.Diagnostics, error) {
	m, lookup := r.revised, r.client.NetworkLookup()
	opts, err := r.client.specOptions(ctx, r.cluster, m.Cluster.Spec.Channel)
	if err != nil {
		return nil, err
	}
	if diags := api.Pin(ctx, m, opts.Channel, lookup); diags.HasErrors() {
		return diags, nil
	}
	// A cluster may enter the store one file at a time. Once whole, it stays so.
	if r.stored == nil {
		opts.Partial = len(m.GroupsWithRole(api.RoleControlPlane)) == 0
	} else if opts.Previous == nil {
		opts.Partial = api.Validate(r.stored.Manifest, opts).HasErrors() && api.Validate(m, opts).HasErrors()
	}
	diags := api.Validate(m, opts)
	switch {
	case diags.HasErrors() || r.offline:
		return diags, nil
	case opts.Partial:
		return append(diags, api.CheckNetwork(ctx, m.Cluster, lookup)...), nil
	}
	var uid string
	if r.stored != nil {
		uid = r.stored.UID
	}
	cloud, err := r.client.cloudOf(ctx, m.Cluster, uid)
	if err != nil {
		return diags, err
	}
	b := &blueprint{warnings: diags}
	err = r.client.resolve(graph.Observing(ctx), b, cloud, m, opts)
	return b.warnings, err
}

func (r *revision) changed() bool {
	return r.stored == nil || !sameJSON(r.stored.Manifest, r.revised)
}

func sameJSON[T any](a, b T) bool {
	first, errFirst := json.Marshal(a)
	second, errSecond := json.Marshal(b)
	return errFirst == nil && errSecond == nil && bytes.Equal(first, second)
}

// commit stores a prepared revision.
func (r *revision) commit(ctx context.Context, operation string) error {
	if !r.changed() {
		return nil
	}
	if err := r.makeKeysets(ctx); err != nil {
		return err
	}
	return r.client.whileLocked(ctx, r.cluster, operation, func(ctx context.Context) error {
		err := r.write(ctx)
		if !errors.Is(err, store.ErrConflict) && !errors.Is(err, state.ErrExists) {
			return err
		}
		// Someone wrote before we had the lock. Make the change on top of theirs.
		if err := r.prepare(ctx); err != nil {
			return err
		}
		if err := r.makeKeysets(ctx); err != nil {
			return err
		}
		return r.write(ctx)
	})
}

func (r *revision) makeKeysets(ctx context.Context) (err error) {
	if r.stored != nil {
		return nil
	}
	if r.keysets, err = pki.Generate(); err != nil {
		return err
	}
	return r.keysets.Seal(ctx, r.client.kms(), r.revised.Cluster.Spec.KeysetEncryption.KMSKeyID)
}

func (r *revision) write(ctx context.Context) error {
	if r.stored == nil {
		_, err := r.cluster.Create(ctx, r.revised, r.keysets)
		return err
	}
	return r.cluster.PutSpec(ctx, &state.Spec{UID: r.stored.UID, Manifest: r.revised, Version: r.stored.Version})
}
