package sim

import (
	"cmp"
	"hash/fnv"
	"math/rand/v2"
	"net/http"
	"slices"
	"time"
)

// Fault is a way to fail that every service has, each in words of its own.
type Fault string

// The faults that Do returns, and LostReply, which only a Failure names.
const (
	Unavailable Fault = "Unavailable"
	Throttled   Fault = "Throttled"
	Denied      Fault = "Denied"
	Expired     Fault = "Expired"
	LostReply   Fault = "LostReply"
)

func (f Fault) Error() string { return string(f) }

// Failure makes chosen calls fail.
type Failure struct {
	// Service and Action choose the calls. Empty matches all.
	Service, Action string
	// Skip lets this many matching calls through first.
	Skip int
	// Times is how many calls fail. Zero means all of them.
	Times int
	// Fault is how they fail. If it is empty they get Status (400 by default),
	// Code and Message.
	Fault         Fault
	Status        int
	Code, Message string
}

// Fail injects a failure, and returns a function that withdraws it.
func (w *World) Fail(f Failure) (withdraw func()) {
	w.Locked(func() { w.failures = append(w.failures, &f) })
	return func() { w.Locked(func() { w.withdraw(&f) }) }
}

func (w *World) withdraw(f *Failure) {
	w.failures = slices.DeleteFunc(w.failures, func(other *Failure) bool { return other == f })
}

func (w *World) scripted(call Call) *Failure {
	for _, f := range w.failures {
		switch {
		case f.Service != "" && f.Service != call.Service, f.Action != "" && f.Action != call.Action:
		case f.Fault == LostReply && !call.Write:
		case f.Skip > 0:
			f.Skip--
		default:
			if f.Times--; f.Times == 0 {
				w.withdraw(f)
			}
			return f
		}
	}
	return nil
}

// fault returns what keeps a call from reaching its handler, if anything does.
func (w *World) fault(call Call, limit Limit, f *Failure) error {
	settings := w.Settings()
	switch {
	case f != nil && f.Fault == LostReply:
		return nil
	case f != nil && f.Fault != "":
		return f.Fault
	case f != nil:
		return &Error{Status: cmp.Or(f.Status, http.StatusBadRequest), Code: f.Code, Message: f.Message}
	case settings.ExpiredCredentials:
		return Expired
	case settings.Throttle && !w.take(limit):
		return Throttled
	case w.Chance("fail "+call.Action, settings.ErrorRate):
		return Unavailable
	}
	return nil
}

// Chance is true with the given probability. The answer depends only on the
// seed, the key and how often the key was asked about, so the way concurrent
// calls of other kinds interleave does not change it. Locked.
func (w *World) Chance(key string, probability float64) bool {
	if probability <= 0 {
		return false
	}
	w.rolls[key]++
	h := fnv.New64a()
	h.Write([]byte(key))
	return rand.New(rand.NewPCG(w.seed^h.Sum64(), w.rolls[key])).Float64() < probability
}

// Limit is a token bucket that a call draws on. The zero Limit is no limit.
type Limit struct {
	// Key names the bucket. Calls with the same key share one.
	Key   string
	Burst float64
	// PerSecond refills the bucket steadily, as AWS does.
	PerSecond float64
	// Window refills it whole at each multiple of this duration, as GCE does.
	Window time.Duration
}

type bucket struct {
	tokens float64
	at     time.Time
}

func (w *World) take(limit Limit) bool {
	if limit.Burst == 0 {
		return true
	}
	b := w.buckets[limit.Key]
	if b == nil || limit.Window > 0 && w.now.Truncate(limit.Window).After(b.at) {
		b = &bucket{tokens: limit.Burst, at: w.now}
		w.buckets[limit.Key] = b
	}
	b.tokens = min(limit.Burst, b.tokens+w.now.Sub(b.at).Seconds()*limit.PerSecond)
	b.at = w.now
	if b.tokens < 1 {
		return false
	}
	b.tokens--
	return true
}
