package graph

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"time"
)

// SettleTime is how long a listing is given to show a resource that was just
// made, before its absence is believed.
const SettleTime = 10 * time.Second

const (
	// busyPatience outlasts the network interfaces that a load balancer or a NAT
	// gateway leaves behind, and the shutdown of a large instance.
	busyPatience = 10 * time.Minute
	// blockedPatience leaves a teardown time to find that a controller made the blocker.
	blockedPatience = time.Minute
	// maxLives bounds how often a resource that fails by itself is made again.
	maxLives = 10
	// maxUnseen bounds how often the cloud may say that something exists which
	// its listing does not show as ours.
	maxUnseen = 3
)

type tokenKey struct{}

// Token is the idempotency token of the write in hand, as 32 hex digits. It is
// the same for each retry and for a rerun with the same nonce, and differs when
// the wanted state does or when the resource has [Vanished].
func Token(ctx context.Context) string {
	token, _ := ctx.Value(tokenKey{}).(string)
	return token
}

func withToken(ctx context.Context, nonce string, t *Task, life int) context.Context {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %s %d", nonce, t.Address, digest(t.Want), life))
	return context.WithValue(ctx, tokenKey{}, hex.EncodeToString(sum[:16]))
}

// converge makes a task's resource as wanted, starting from have, which is nil
// if there is none yet.
func (o *observer) converge(ctx context.Context, t *Task, have *object, nonce string) error {
	// A resource that failed can still be listed.
	var dead []string
	pause := newBackoff()
	for unseen := 0; ; {
		reached, err := o.write(withToken(ctx, nonce, t, len(dead)), t, have)
		if err == nil {
			t.actual.Store(reached)
			t.revising.Store(false)
			return nil
		}
		have = reached

		switch class := ClassOf(err); {
		case class == Vanished && len(dead) < maxLives:
			dead, have = append(dead, ""), nil
			if reached != nil {
				dead[len(dead)-1] = reached.id
			}
			err = pause.wait(ctx, busyPatience, err)
		case class == Busy || class == Blocked:
			err = pause.wait(ctx, busyPatience, err)
		case class == Unsure || class == Exists && unseen < maxUnseen:
			if err = pause.wait(ctx, busyPatience, err); err == nil {
				have, err = o.find(ctx, t, have, dead)
			}
			if class == Exists {
				unseen++
			}
		}
		if err != nil {
			return err
		}
	}
}

// write returns the resource as far as it got, even with an error.
func (o *observer) write(ctx context.Context, t *Task, have *object) (*object, error) {
	ctx, traffic := withTraffic(ctx)
	if have == nil {
		created, err := o.create(ctx, t)
		if err == nil || ClassOf(err) != Permanent || interrupted(ctx, err) && !traffic.heldBack() {
			t.attempted.Store(true)
		}
		if err != nil {
			return nil, err
		}
		have = created
	}
	if len(differences(have.state, t.Want)) == 0 {
		return have, nil
	}
	updated, err := o.update(ctx, have, t.Want)
	if o.traits.Generational && !traffic.heldBack() {
		t.attempted.Store(true)
	}
	if err != nil {
		return have, err
	}
	return updated, nil
}

// find looks for the result of a write whose outcome is in doubt. It believes
// that nothing has changed only after [SettleTime], and then returns known.
func (o *observer) find(ctx context.Context, t *Task, known *object, dead []string) (*object, error) {
	pause := newBackoff()
	for {
		settled := time.Since(pause.began) >= SettleTime
		found, err := o.look(ctx)
		if err != nil {
			return nil, err
		}
		for _, r := range found {
			switch {
			case r.name != t.Name || r.owner == Spent || slices.Contains(dead, r.id):
			case r.owner != Managed:
				return nil, fmt.Errorf("it already exists (%s) and is not ours", r.id)
			case known == nil:
				return r, nil
			case (r.id == known.id || o.traits.Generational) && digest(r.state) != digest(known.state):
				return r, nil
			}
		}
		if settled {
			return known, nil
		}
		if err := pause.wait(ctx, busyPatience, errors.New("looking for the result of an earlier call")); err != nil {
			return nil, err
		}
	}
}

// remove deletes a resource, waiting out whatever still uses it.
func (o *observer) remove(ctx context.Context, have *object) error {
	pause := newBackoff()
	for {
		err := o.delete(ctx, have)
		if err == nil {
			break
		}
		switch ClassOf(err) {
		case Busy:
			err = pause.wait(ctx, busyPatience, err)
		case Blocked:
			err = pause.wait(ctx, blockedPatience, err)
		}
		if err != nil {
			return err
		}
	}
	if !o.traits.Lingers {
		return nil
	}
	return Wait(ctx, "the deletion to finish", func() (bool, error) {
		found, err := o.look(ctx)
		return !slices.ContainsFunc(found, func(r *object) bool { return r.id == have.id }), err
	})
}
