package moto

import (
	"bytes"
	"io"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// Call is one request that reached moto.
type Call struct {
	Service string // the signing name, such as ec2
	Action  string // for the REST services, the method and path
	Write   bool
	Status  int
}

// proxy passes moto one call at a time, since moto is not safe across threads.
type proxy struct {
	moto      string // host and port
	transport http.Transport
	latency   atomic.Int64

	mu    sync.Mutex // held for the length of each call to moto
	calls []Call
}

// SetLatency delays each later call by d. Delays overlap, as round trips to AWS do.
func (p *proxy) SetLatency(d time.Duration) { p.latency.Store(int64(d)) }

// TakeCalls returns the calls since the last TakeCalls, in the order that moto served them.
func (p *proxy) TakeCalls() []Call {
	p.mu.Lock()
	defer p.mu.Unlock()
	calls := p.calls
	p.calls = nil
	return calls
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	time.Sleep(time.Duration(p.latency.Load()))
	response, reply, err := p.forward(r, body) //nolint:bodyclose // forward has read and closed it
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	response.Header.Del("Connection")
	maps.Copy(w.Header(), response.Header)
	w.WriteHeader(response.StatusCode)
	_, _ = w.Write(reply) // the caller may have left
}

// forward does not pass on the caller's cancellation: moto would carry on beside the next call.
func (p *proxy) forward(r *http.Request, body []byte) (*http.Response, []byte, error) {
	request, err := http.NewRequest(r.Method, "http://"+p.moto+r.URL.RequestURI(), bytes.NewReader(body))
	if err != nil {
		return nil, nil, err
	}
	request.Host, request.Header = r.Host, r.Header.Clone()
	request.Header.Del("Expect")
	call := describe(r, body)

	p.mu.Lock()
	defer p.mu.Unlock()
	response, err := p.transport.RoundTrip(request)
	if err != nil {
		return nil, nil, err
	}
	defer func() { _ = response.Body.Close() }()
	call.Status = response.StatusCode
	p.calls = append(p.calls, call)
	reply, err := io.ReadAll(response.Body)
	return response, reply, err
}

var (
	signingName = regexp.MustCompile(`/([^/]+)/aws4_request`)
	readAction  = regexp.MustCompile(`^(Describe|List|Get|GET |HEAD )`)
)

func describe(r *http.Request, body []byte) Call {
	call := Call{Action: r.Method + " " + r.URL.Path}
	if match := signingName.FindStringSubmatch(r.Header.Get("Authorization")); match != nil {
		call.Service = match[1]
	}
	if _, action, ok := strings.Cut(r.Header.Get("X-Amz-Target"), "."); ok {
		call.Action = action
	} else if r.Method == http.MethodPost && r.URL.Path == "/" {
		form, _ := url.ParseQuery(string(body)) // moto reports a malformed form
		call.Action = form.Get("Action")
	}
	call.Write = !readAction.MatchString(call.Action)
	return call
}
