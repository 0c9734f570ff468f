package awswire

import (
	"bytes"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/slipway-k8s/slipway/pkg/sandbox/internal/sim"
)

// JSON is a Service that speaks AWS's JSON 1.1 protocol. It is keyed by action.
type JSON map[string]func(*Call) (Reply, error)

// HandleJSON serves an action. I has only the fields that the handler honours, and a request that
// sets any other is refused.
func HandleJSON[I, O any](j JSON, action string, handler func(*Call, I) (O, error)) {
	j[action] = func(c *Call) (Reply, error) {
		var in I
		decoder := json.NewDecoder(bytes.NewReader(c.Body))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&in); err != nil {
			return Reply{}, Unsupported("this input of %s:%s (%v)", c.Service, action, err)
		}
		out, err := handler(c, in)
		if err != nil {
			return Reply{}, err
		}
		body, err := json.Marshal(out)
		return jsonReply(http.StatusOK, body), err
	}
}

func jsonReply(status int, body []byte) Reply {
	return Reply{Status: status, Header: http.Header{"Content-Type": {"application/x-amz-json-1.1"}}, Body: body}
}

// Route implements Service.
func (j JSON) Route(c *Call) (Operation, error) {
	_, c.Action, _ = strings.Cut(c.Request.Header.Get("X-Amz-Target"), ".")
	run, ok := j[c.Action]
	if !ok {
		return Operation{}, Unsupported("the action %s:%s", c.Service, c.Action)
	}
	changesNothing := IsRead(c.Action) || c.Action == "Encrypt" || c.Action == "Decrypt" || c.Action == "GenerateDataKey"
	return Operation{Write: !changesNothing, Run: func() (Reply, error) { return run(c) }}, nil
}

// Fault implements Service.
func (JSON) Fault(c *Call, f sim.Fault) *sim.Error {
	switch f {
	case sim.Throttled:
		return sim.Errorf(http.StatusBadRequest, "ThrottlingException", "Rate exceeded")
	case sim.Denied:
		return sim.Errorf(http.StatusBadRequest, "AccessDeniedException", "The caller is not authorized to perform: %s:%s", c.Service, c.Action)
	case sim.Expired:
		return sim.Errorf(http.StatusBadRequest, "ExpiredTokenException", "The security token included in the request is expired")
	}
	return sim.Errorf(http.StatusInternalServerError, "InternalFailure", "The request has failed due to a temporary failure of the server.")
}

// Refuse implements Service.
func (JSON) Refuse(_ *Call, err *sim.Error) Reply {
	body, _ := json.Marshal(map[string]string{"__type": err.Code, "message": err.Message}) // Strings cannot fail.
	return jsonReply(err.Status, body)
}
