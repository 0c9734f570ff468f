// Package upup builds and runs Kubernetes clusters in a cloud.
//
// A [Client] works on the clusters of one state store. [Client.Put] and
// [Client.Edit] store specs, [Client.Plan] shows how the cloud differs from one,
// [Client.Apply] makes it match, and [Client.Delete] removes what was made.
//
// Nothing is printed. To follow a long call, give it a context from
// graph.WithEvents. When that context ends, calls in flight finish, nothing new
// starts, and the cluster's lock is released. Problems with a spec are returned as
// an api.Diagnostics.
package upup

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/pkg/store"
	"github.com/slipway-k8s/slipway/upup/internal/hosts"
)

// Options configure a Client. The zero value serves.
type Options struct {
	// Transport carries the calls to the store and the clouds. Nil means the network.
	Transport http.RoundTripper
	// LockTimeout is how long a writer waits for a cluster's lock.
	LockTimeout time.Duration
	// OnLockWait, if set, is told who holds a lock that has to be waited for.
	OnLockWait func(store.Holder)
}

// A Client works on the clusters of one state store. It is safe for concurrent use.
type Client struct {
	store   store.Store
	opts    Options
	nodeups hosts.Nodeups
	// wrapAPI, if set, goes around the transport to Kubernetes.
	wrapAPI func(http.RoundTripper) http.RoundTripper
}

// Open returns a client for the store at s3://BUCKET, gs://BUCKET or file:///DIRECTORY.
// Credentials come from the environment. It makes no call.
func Open(ctx context.Context, stateURL string, opts Options) (*Client, error) {
	root, err := store.Open(ctx, stateURL, opts.Transport)
	if err != nil {
		return nil, err
	}
	return &Client{store: root, opts: opts}, nil
}

// StateURL returns the address of the state store.
func (c *Client) StateURL() string { return c.store.URL() }

// whileLocked runs write under the cluster's lock. Its context ends if the lease is lost.
func (c *Client) whileLocked(ctx context.Context, cluster *state.Cluster, operation string, write func(context.Context) error) error {
	ctx, lock, err := cluster.Lock(ctx, store.LockOptions{Operation: operation, Wait: c.opts.LockTimeout, OnWait: c.opts.OnLockWait})
	if err != nil {
		return err
	}
	err = write(context.WithValue(ctx, lockKey{}, lock))
	if failed := lock.Release(); failed != nil {
		return errors.Join(err, failed)
	}
	return err
}

type lockKey struct{}

// despiteInterrupt turns a context from whileLocked into one that lasts as long as
// the lease does, for recording what an interrupted run has done.
func despiteInterrupt(locked context.Context) context.Context {
	return locked.Value(lockKey{}).(*store.Lock).Held()
}
