package gce

import (
	"net/http"

	"github.com/slipway-k8s/slipway/pkg/sandbox/internal/sim"
)

// An apiError is a refusal. Its code is in camel case in an HTTP reply, and in upper case in an operation.
type apiError = sim.Error

func failure(status int, reason, format string, args ...any) *apiError {
	return sim.Errorf(status, reason, format, args...)
}

func invalid(format string, args ...any) *apiError {
	return failure(http.StatusBadRequest, "invalid", format, args...)
}

func invalidField(field string, value any, why string) *apiError {
	return invalid("Invalid value for field 'resource.%s': '%v'. %s", field, value, why)
}

func notFound(path string) *apiError {
	return failure(http.StatusNotFound, "notFound", "The resource '%s' was not found", path)
}

func alreadyExists(path string) *apiError {
	return failure(http.StatusConflict, "alreadyExists", "The resource '%s' already exists", path)
}

func notReady(path string) *apiError {
	return failure(http.StatusBadRequest, "resourceNotReady", "The resource '%s' is not ready", path)
}

func inUse(path, user string) *apiError {
	return failure(http.StatusBadRequest, "resourceInUseByAnotherResource", "The resource '%s' is already being used by '%s'", path, user)
}

func conditionNotMet(format string, args ...any) *apiError {
	return failure(http.StatusPreconditionFailed, "conditionNotMet", format, args...)
}

// lacks says that the real API has something that the sandbox does not. Its status is one that no client retries.
func lacks(format string, args ...any) *apiError {
	return failure(http.StatusBadRequest, "SandboxUnsupported", "The sandbox does not implement "+format, args...)
}

// errorBody returns the JSON form of the error that all Google APIs share.
func errorBody(e *apiError) object {
	return object{"error": object{
		"code":    e.Status,
		"message": e.Message,
		"errors":  []object{{"domain": "global", "reason": e.Code, "message": e.Message}},
	}}
}
