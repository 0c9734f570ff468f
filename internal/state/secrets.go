package state

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/slipway-k8s/slipway/internal/state/layout"
	"github.com/slipway-k8s/slipway/pkg/pki"
	"github.com/slipway-k8s/slipway/pkg/store"
)

// Keysets reads the cluster's keysets. Sealed private keys stay sealed.
func (c *Cluster) Keysets(ctx context.Context) (*pki.Keysets, error) {
	data, _, err := c.Store.Get(ctx, layout.Keysets)
	if err != nil {
		return nil, err
	}
	keysets, err := pki.Parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s/%s: %w", c.Store.URL(), layout.Keysets, err)
	}
	return keysets, nil
}

// PutKeysets writes the keysets, which the caller read while holding the lock.
func (c *Cluster) PutKeysets(ctx context.Context, keysets *pki.Keysets) error {
	data, err := keysets.Marshal()
	if err != nil {
		return err
	}
	_, err = c.Store.Put(ctx, layout.Keysets, data, store.Always)
	return err
}

// Secret reads a secret. It is nil if there is none.
func (c *Cluster) Secret(ctx context.Context, name string) ([]byte, error) {
	data, _, err := c.Store.Get(ctx, layout.Secret(name))
	if errors.Is(err, store.ErrNotFound) {
		return nil, nil
	}
	return data, err
}

// PutSecret writes a secret. Without overwrite, it returns ErrExists if there is one.
func (c *Cluster) PutSecret(ctx context.Context, name string, data []byte, overwrite bool) error {
	cond := store.IfAbsent
	if overwrite {
		cond = store.Always
	}
	_, err := c.Store.Put(ctx, layout.Secret(name), data, cond)
	if errors.Is(err, store.ErrConflict) {
		return fmt.Errorf("secret %q %w", name, ErrExists)
	}
	return err
}

// Secrets lists the names of the secrets.
func (c *Cluster) Secrets(ctx context.Context) ([]string, error) {
	entries, err := c.Store.List(ctx, layout.Secrets)
	names := make([]string, len(entries))
	for i, e := range entries {
		names[i] = strings.TrimPrefix(e.Key, layout.Secrets)
	}
	return names, err
}
