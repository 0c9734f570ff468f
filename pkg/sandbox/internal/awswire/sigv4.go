package awswire

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/smithy-go/encoding/httpbinding"

	"github.com/slipway-k8s/slipway/pkg/sandbox/internal/sim"
)

const (
	algorithm = "AWS4-HMAC-SHA256"
	dateTime  = "20060102T150405Z"
	maxSkew   = 15 * time.Minute
)

// ErrUnknownKey says that nobody holds an access key and session token.
var ErrUnknownKey = errors.New("unknown access key")

// Signed reports whether a request claims to carry an AWS signature.
func Signed(r *http.Request) bool {
	return strings.HasPrefix(r.Header.Get("Authorization"), algorithm) || r.URL.Query().Has("X-Amz-Signature")
}

type signature struct {
	accessKeyID, sessionToken string
	day, region, service      string
	headers                   []string
	value                     string
	at                        time.Time
	lifetime                  time.Duration
	presigned                 bool
	payloadHash               string
	payloadDiffers            bool
}

func parseSignature(c *Call) (*signature, *sim.Error) {
	r := c.Request
	if !Signed(r) {
		if r.Method != http.MethodPost && !r.URL.Query().Has("Action") {
			return nil, sim.Errorf(http.StatusForbidden, "AccessDenied", "Access Denied")
		}
		return nil, sim.Errorf(http.StatusForbidden, "MissingAuthenticationToken", "Request is missing Authentication Token")
	}

	query := r.URL.Query()
	sig := &signature{presigned: query.Has("X-Amz-Signature"), lifetime: maxSkew}
	field := func(name string) string { return query.Get("X-Amz-" + name) }
	if !sig.presigned {
		fields := map[string]string{"Date": r.Header.Get("X-Amz-Date"), "Security-Token": r.Header.Get("X-Amz-Security-Token")}
		for part := range strings.SplitSeq(strings.TrimPrefix(r.Header.Get("Authorization"), algorithm), ",") {
			name, value, _ := strings.Cut(strings.TrimSpace(part), "=")
			fields[name] = value
		}
		field = func(name string) string { return fields[name] }
	}
	sig.sessionToken, sig.value = field("Security-Token"), field("Signature")
	sig.headers = strings.Split(field("SignedHeaders"), ";")
	scope := strings.Split(field("Credential"), "/")
	var err error
	sig.at, err = time.Parse(dateTime, field("Date"))
	if err != nil || len(scope) != 5 || scope[4] != "aws4_request" || !slices.Contains(sig.headers, "host") {
		return nil, sim.Errorf(http.StatusBadRequest, "IncompleteSignature", "A signature needs a credential scope, a date and a signed host header.")
	}
	sig.accessKeyID, sig.day, sig.region, sig.service = scope[0], scope[1], scope[2], scope[3]

	// Only S3 honours X-Amz-Expires, and lets the client say what was hashed.
	sig.payloadHash = hashHex(c.Body)
	if sig.service != "s3" {
		return sig, nil
	}
	claimed := r.Header.Get("X-Amz-Content-Sha256")
	if sig.presigned {
		seconds, _ := strconv.Atoi(field("Expires"))
		sig.lifetime, claimed = time.Duration(seconds)*time.Second, "UNSIGNED-PAYLOAD"
	}
	if claimed == "" {
		return nil, sim.Errorf(http.StatusBadRequest, "InvalidRequest", "Missing required header for this request: x-amz-content-sha256")
	}
	sig.payloadDiffers = claimed != sig.payloadHash && claimed != "UNSIGNED-PAYLOAD" && !strings.HasPrefix(claimed, "STREAMING-")
	sig.payloadHash = claimed
	return sig, nil
}

func (sig *signature) verify(c *Call, secret string, now time.Time) error {
	scope := []string{sig.day, sig.region, sig.service, "aws4_request"}
	toSign := []string{algorithm, sig.at.Format(dateTime), strings.Join(scope, "/"), hashHex([]byte(sig.canonicalRequest(c.Request)))}
	mac := []byte("AWS4" + secret)
	for _, part := range append(scope, strings.Join(toSign, "\n")) {
		h := hmac.New(sha256.New, mac)
		h.Write([]byte(part))
		mac = h.Sum(nil)
	}

	matches := hmac.Equal([]byte(hex.EncodeToString(mac)), []byte(sig.value)) && sig.day == sig.at.Format("20060102")
	switch {
	case !matches && sig.service == "ec2":
		return unknownKey(sig.service)
	case !matches:
		return sim.Errorf(http.StatusForbidden, "SignatureDoesNotMatch", "The request signature we calculated does not match the signature you provided.")
	case now.After(sig.at.Add(sig.lifetime)) || now.Before(sig.at.Add(-maxSkew)):
		return sig.expired()
	case sig.payloadDiffers:
		return sim.Errorf(http.StatusBadRequest, "XAmzContentSHA256Mismatch", "The provided 'x-amz-content-sha256' header does not match what was computed.")
	}
	return nil
}

func (sig *signature) expired() *sim.Error {
	switch {
	case sig.service == "ec2":
		return sim.Errorf(http.StatusBadRequest, "RequestExpired", "Request has expired.")
	case sig.service == "s3" && sig.presigned:
		return sim.Errorf(http.StatusForbidden, "AccessDenied", "Request has expired")
	case sig.service == "s3":
		return sim.Errorf(http.StatusForbidden, "RequestTimeTooSkewed", "The difference between the request time and the current time is too large.")
	}
	return sim.Errorf(http.StatusForbidden, "SignatureDoesNotMatch", "Signature expired: it was made at %s.", sig.at.Format(dateTime))
}

func (sig *signature) canonicalRequest(r *http.Request) string {
	// S3 escapes the path once, and every other service twice.
	path := r.URL.EscapedPath()
	if sig.service == "s3" {
		path = r.URL.Path
	}
	lines := []string{r.Method, httpbinding.EscapePath(path, false), canonicalQuery(r.URL.Query())}
	for _, name := range sig.headers {
		value := strings.Join(r.Header.Values(name), ",")
		if name == "host" {
			value = r.Host
		}
		lines = append(lines, name+":"+strings.Join(strings.Fields(value), " "))
	}
	return strings.Join(append(lines, "", strings.Join(sig.headers, ";"), sig.payloadHash), "\n")
}

func canonicalQuery(query url.Values) string {
	query.Del("X-Amz-Signature")
	for values := range maps.Values(query) {
		slices.Sort(values)
	}
	return strings.ReplaceAll(query.Encode(), "+", "%20")
}

func unknownKey(service string) *sim.Error {
	switch service {
	case "ec2":
		return sim.Errorf(http.StatusUnauthorized, "AuthFailure", "AWS was not able to validate the provided access credentials")
	case "s3":
		return sim.Errorf(http.StatusForbidden, "InvalidAccessKeyId", "The AWS Access Key Id you provided does not exist in our records.")
	case "ssm", "kms":
		return sim.Errorf(http.StatusBadRequest, "UnrecognizedClientException", "The security token included in the request is invalid.")
	}
	return sim.Errorf(http.StatusForbidden, "InvalidClientTokenId", "The security token included in the request is invalid.")
}

func hashHex(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}
