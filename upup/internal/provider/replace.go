package provider

import (
	"context"

	"github.com/slipway-k8s/slipway/pkg/graph"
)

// Replacer is what a rolling update needs of a cloud. Its writes may be repeated,
// and succeed on an instance that is gone. No two may run at once.
type Replacer interface {
	// GroupKind is the kind that a [Group] has in the graph.
	GroupKind() string

	// Compare says how a template that instances were made from differs from the
	// one that their group has now. That either is gone is no error.
	Compare(ctx context.Context, g Group, template string) (Drift, error)

	// Surge has the group start an instance's replacement, and leaves the instance
	// running. From then on it is listed as Surged, whatever the group's maximum.
	Surge(ctx context.Context, g Group, i Instance) error

	// Terminate ends an instance, without waiting. Unless it is Surged, the group
	// starts another, which has a new ID.
	Terminate(ctx context.Context, g Group, i Instance) error

	// LaunchFailure gives the cloud's reason why a group is short of instances, or "".
	LaunchFailure(ctx context.Context, g Group) (string, error)
}

// Drift is how two templates differ.
type Drift struct {
	// OldGone and NewGone say that a template no longer exists.
	OldGone, NewGone bool
	Fields           []graph.FieldChange
	// ConfigDigest is the newer one's.
	ConfigDigest string
}
