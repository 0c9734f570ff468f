package graph

// Dependency is a reference of any kind, used for its order alone.
type Dependency interface {
	// Task is nil for a resource from outside the graph.
	Task() *Task
}

// Ref is both a value and an edge: a resource that holds one depends on its
// target, and reads the target's id once that exists. The zero Ref is unset.
type Ref[S State] struct {
	task *Task
	id   string
}

// Existing refers to a resource by id: one that a listing found, or one that
// the user owns.
func Existing[S State](id string) Ref[S] { return Ref[S]{id: id} }

// AllExisting is [Existing] for several ids.
func AllExisting[S State](ids []string) []Ref[S] {
	var refs []Ref[S]
	for _, id := range ids {
		refs = append(refs, Existing[S](id))
	}
	return refs
}

// ID is the target's id, or "" while it does not exist.
func (r Ref[S]) ID() string { return r.link().ID() }

// IDs returns the id of each target.
func IDs[S State](refs []Ref[S]) []string {
	var ids []string
	for _, r := range refs {
		ids = append(ids, r.ID())
	}
	return ids
}

// IsSet reports whether the reference has a target.
func (r Ref[S]) IsSet() bool { return r != Ref[S]{} }

// Task returns the task that makes the target, if one does.
func (r Ref[S]) Task() *Task { return r.task }

// Text is the target's id as part of a string.
func (r Ref[S]) Text() Text {
	if r.task == nil {
		return Literal(r.id)
	}
	return Text{parts: []Part{{Task: r.task, Attribute: "id", read: func(o *object) string { return o.id }}}}
}

func (r Ref[S]) link() LinkValue {
	var target S
	return LinkValue{Kind: target.Kind(), Task: r.task, id: r.id}
}
