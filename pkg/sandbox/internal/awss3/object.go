package awss3

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/pkg/sandbox/internal/awswire"
	"github.com/slipway-k8s/slipway/pkg/sandbox/internal/sim"
)

const (
	aclHeader        = "X-Amz-Acl"
	encryptionHeader = "X-Amz-Server-Side-Encryption"
	keyHeader        = "X-Amz-Server-Side-Encryption-Aws-Kms-Key-Id"

	maxKeyLength = 1024
	maxKeys      = 1000 // in a page of a listing, and in a DeleteObjects
)

// object's content is never changed, so a reply may hold it after the lock is released.
type object struct {
	content   []byte
	modified  time.Time
	header    http.Header
	checksums http.Header
	tags      map[string]string
	public    bool
}

func (o *object) etag() string { return o.header.Get("Etag") }

func (o *object) matches(etag string) bool {
	return etag == "*" || strings.Trim(etag, `"`) == strings.Trim(o.etag(), `"`)
}

var (
	errNoSuchKey    = sim.Errorf(http.StatusNotFound, "NoSuchKey", "The specified key does not exist.")
	errPrecondition = sim.Errorf(http.StatusPreconditionFailed, "PreconditionFailed", "At least one of the pre-conditions you specified did not hold")
)

// find hides whether a key exists from a caller who may not list it.
func (s *Service) find(r *request) (*object, error) {
	if o := r.bucket.objects[r.key]; o != nil {
		return o, nil
	}
	// No s3:prefix is set: on the strict reading, a permission to list some prefixes does not suffice.
	return nil, cmp.Or[error](s.check(r, "ListBucket", ""), errNoSuchKey)
}

func (s *Service) checkIfMatch(r *request, key, etag string) error {
	if etag == "" {
		return nil
	}
	if etag != "*" {
		if err := s.check(r, "GetObject", key); err != nil {
			return err
		}
	}
	switch o := r.bucket.objects[key]; {
	case o == nil:
		return errNoSuchKey
	case !o.matches(etag):
		return errPrecondition
	}
	return nil
}

func (s *Service) putObject(r *request) (reply awswire.Reply, err error) {
	switch absent := r.header.Get("If-None-Match"); {
	case len(r.key) > maxKeyLength:
		return reply, sim.Errorf(http.StatusBadRequest, "KeyTooLongError", "Your key is too long")
	case absent != "" && absent != "*":
		return reply, sim.Errorf(http.StatusNotImplemented, "NotImplemented", "A header you provided implies functionality that is not implemented")
	case absent != "" && r.bucket.objects[r.key] != nil:
		return reply, errPrecondition
	}
	o := &object{content: r.content, modified: s.world.Now().UTC().Truncate(time.Second), checksums: r.checksums}
	o.checksums.Del("Content-Md5")
	o.header = http.Header{"Etag": {r.etag}}
	if err := cmp.Or(s.checkIfMatch(r, r.key, r.header.Get("If-Match")), s.encrypt(r, o), s.applyACL(r, o), s.applyTags(r, o)); err != nil {
		return reply, err
	}
	reply.Header = o.header.Clone()
	maps.Copy(reply.Header, o.checksums)

	o.header.Set("Content-Type", "binary/octet-stream")
	for name, values := range r.header {
		if name == "Content-Type" || name == "Cache-Control" || strings.HasPrefix(name, "X-Amz-Meta-") {
			o.header[name] = values
		}
	}
	r.bucket.objects[r.key] = o
	return reply, nil
}

func (s *Service) encrypt(r *request, o *object) error {
	e := cmp.Or(encryption{r.header.Get(encryptionHeader), r.header.Get(keyHeader)}, r.bucket.encryption)
	o.header.Set(encryptionHeader, e.Algorithm)
	if err := e.check(); err != nil || e.Algorithm == "AES256" {
		return err
	}
	// Under a KMS key the ETag is not the content's MD5, and equal content gets a new one.
	o.header.Set("Etag", `"`+s.world.Hex(32)+`"`)
	if e.KeyID == "" { // AWS's own key, which everyone in the account may use
		return nil
	}
	arn, err := s.useKey(r.Call, e.KeyID, "GenerateDataKey")
	o.header.Set(keyHeader, arn)
	return err
}

func (s *Service) getObject(r *request) (reply awswire.Reply, err error) {
	o, err := s.find(r)
	if err != nil {
		return reply, err
	}
	if key := o.header.Get(keyHeader); key != "" && r.Request.Method == http.MethodGet {
		if _, err := s.useKey(r.Call, key, "Decrypt"); err != nil {
			return reply, err
		}
	}
	if !o.matches(cmp.Or(r.header.Get("If-Match"), "*")) {
		return reply, errPrecondition
	}
	reply.Header = o.header.Clone()
	if o.matches(r.header.Get("If-None-Match")) {
		reply.Status = http.StatusNotModified
		return reply, nil
	}
	reply.Body = o.content
	if first, end, ok := parseRange(r.header.Get("Range"), len(o.content)); ok {
		if first >= end {
			return reply, sim.Errorf(http.StatusRequestedRangeNotSatisfiable, "InvalidRange", "The requested range is not satisfiable")
		}
		reply.Status, reply.Body = http.StatusPartialContent, o.content[first:end]
		reply.Header.Set("Content-Range", fmt.Sprintf("bytes %d-%d/%d", first, end-1, len(o.content)))
	} else if r.header.Get("X-Amz-Checksum-Mode") == "ENABLED" {
		maps.Copy(reply.Header, o.checksums)
	}
	reply.Header.Set("Accept-Ranges", "bytes")
	reply.Header.Set("Last-Modified", o.modified.Format(http.TimeFormat))
	reply.Header.Set("Content-Length", strconv.Itoa(len(reply.Body)))
	if r.Request.Method == http.MethodHead {
		reply.Body = nil
	}
	return reply, nil
}

var byteRange = regexp.MustCompile(`^bytes=(\d{0,18})-(\d{0,18})$`)

// parseRange is not ok for a header that S3 ignores: it serves one range or the whole.
func parseRange(header string, size int) (first, end int, ok bool) {
	match := byteRange.FindStringSubmatch(header)
	if match == nil {
		return 0, 0, false
	}
	first, noFirst := strconv.Atoi(match[1])
	last, noLast := strconv.Atoi(match[2])
	switch {
	case noFirst != nil:
		return max(size-last, 0), size, noLast == nil
	case noLast != nil:
		return first, size, true
	}
	return first, min(last+1, size), first <= last
}

func (s *Service) deleteObject(r *request) (awswire.Reply, error) {
	if err := s.checkIfMatch(r, r.key, r.header.Get("If-Match")); err != nil {
		return awswire.Reply{}, err
	}
	delete(r.bucket.objects, r.key)
	return noContent, nil
}

// deleteObjects succeeds as a whole even where keys fail, and lists those in its reply.
func (s *Service) deleteObjects(r *request) (awswire.Reply, error) {
	if len(r.checksums) == 0 {
		return awswire.Reply{}, sim.Errorf(http.StatusBadRequest, "InvalidRequest", "Missing required header for this request: Content-Md5 or x-amz-checksum-*")
	}
	in, err := decodeXML[struct {
		Quiet  bool
		Object []struct{ Key, ETag string }
	}](r)
	if err != nil || len(in.Object) == 0 || len(in.Object) > maxKeys {
		return awswire.Reply{}, errMalformedXML
	}
	type failure struct{ Key, Code, Message string }
	var result struct {
		Deleted []struct{ Key string }
		Error   []failure
	}
	for _, o := range in.Object {
		if refusal, ok := errors.AsType[*sim.Error](cmp.Or(s.check(r, "DeleteObject", o.Key), s.checkIfMatch(r, o.Key, o.ETag))); ok {
			result.Error = append(result.Error, failure{o.Key, refusal.Code, refusal.Message})
			continue
		}
		delete(r.bucket.objects, o.Key)
		if !in.Quiet {
			result.Deleted = append(result.Deleted, struct{ Key string }{o.Key})
		}
	}
	return xmlReply("DeleteResult", result), nil
}
