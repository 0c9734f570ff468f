package sim

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"
)

// Call is one request to a cloud.
type Call struct {
	// Service is, for example, "ec2", "s3" or "compute".
	Service string `json:"service"`
	// Action is, for example, "CreateVpc" or "networks.insert".
	Action string `json:"action"`
	Write  bool   `json:"write"`
	// Start and End enclose the call's latency.
	Start time.Time `json:"start"`
	End   time.Time `json:"end"`
	// Error is the code of the refusal or the name of the fault, and empty for
	// a success. It is "LostReply" for a write that took effect unacknowledged.
	Error string `json:"error,omitempty"`
}

// Error is a refusal, as the client sees it.
type Error struct {
	Status  int
	Code    string
	Message string
}

// Errorf returns a refusal with the given HTTP status and error code.
func Errorf(status int, code, format string, args ...any) *Error {
	return &Error{Status: status, Code: code, Message: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string { return e.Code + ": " + e.Message }

// Do takes a call through latency, faults and the log, and runs handle with
// the lock held. It returns handle's error, a Fault for the caller to put into
// its cloud's words, or the *Error of a Failure. It breaks a connection by
// panicking with http.ErrAbortHandler, so no reply may be written before it
// returns.
func (w *World) Do(ctx context.Context, call Call, limit Limit, handle func() error) error {
	settings := w.Settings()
	call.Start = time.Now()
	// A request that has been sent arrives even if its sender gives up.
	sleep(ctx, settings.Latency/2)

	var err error
	var lost, broken bool
	w.Locked(func() {
		failure := w.scripted(call)
		if err = w.fault(call, limit, failure); err == nil {
			err = handle()
		}
		if err == nil && call.Write {
			lost = failure != nil || w.Chance("lose "+call.Action, settings.LostReplyRate)
			broken = lost && w.Chance("break "+call.Action, 0.5)
		}
		call.Error = errorName(err)
		if lost {
			call.Error = string(LostReply)
		}
		call.End = w.now.Add(settings.Latency / 2)
		w.calls = append(w.calls, call)
	})
	if err == nil && call.Write && settings.AfterWrite != nil {
		settings.AfterWrite(call)
	}
	sleep(ctx, settings.Latency/2)

	switch {
	case broken:
		panic(http.ErrAbortHandler)
	case lost:
		return Unavailable
	}
	return err
}

// Calls returns the log, in the order that the calls took effect.
func (w *World) Calls() (calls []Call) {
	w.Locked(func() { calls = slices.Clone(w.calls) })
	return calls
}

// ResetCalls empties the log.
func (w *World) ResetCalls() { w.Locked(func() { w.calls = nil }) }

func errorName(err error) string {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal.Code
	}
	if err != nil {
		return err.Error()
	}
	return ""
}

func sleep(ctx context.Context, d time.Duration) {
	if d <= 0 {
		return
	}
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
