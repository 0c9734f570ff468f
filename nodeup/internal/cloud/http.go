package cloud

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
)

// maxReply is far above the largest page that we ask for.
const maxReply = 16 << 20

// statusError is an answer other than 200.
type statusError struct {
	status int
	body   []byte
}

func (e *statusError) Error() string { return fmt.Sprintf("HTTP %d: %.500s", e.status, e.body) }

func isNotFound(err error) bool {
	status, ok := errors.AsType[*statusError](err)
	return ok && status.status == http.StatusNotFound
}

func newHTTPClient(transport http.RoundTripper) *http.Client {
	return &http.Client{
		Transport:     transport,
		Timeout:       callTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

type doer interface {
	Do(*http.Request) (*http.Response, error)
}

// send returns the body of a successful reply.
func send(client doer, req *http.Request) ([]byte, error) {
	resp, err := client.Do(req)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		// The URL may be a presigned one, which must stay out of logs.
		return nil, fmt.Errorf("%s: %w", req.URL.Host, failure.Err)
	} else if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxReply))
	if err == nil && resp.StatusCode != http.StatusOK {
		return nil, &statusError{resp.StatusCode, body}
	}
	return body, err
}
