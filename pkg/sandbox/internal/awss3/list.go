package awss3

import (
	"cmp"
	"encoding/base64"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/pkg/sandbox/internal/awswire"
	"github.com/slipway-k8s/slipway/pkg/sandbox/internal/sim"
)

type listing struct {
	Name, Prefix                             string
	Delimiter, StartAfter, EncodingType      string `xml:",omitempty"`
	ContinuationToken, NextContinuationToken string `xml:",omitempty"`
	KeyCount, MaxKeys                        int
	IsTruncated                              bool
	Contents                                 []listedObject
	CommonPrefixes                           []listedPrefix
}

type listedObject struct {
	Key, ETag, StorageClass string
	LastModified            time.Time
	Size                    int
}

type listedPrefix struct{ Prefix string }

func (s *Service) listObjects(r *request) (awswire.Reply, error) {
	prefix, delimiter, token := r.query.Get("prefix"), r.query.Get("delimiter"), r.query.Get("continuation-token")
	limit, limitErr := strconv.Atoi(cmp.Or(r.query.Get("max-keys"), strconv.Itoa(maxKeys)))
	previous, tokenErr := base64.StdEncoding.DecodeString(token)
	if limitErr != nil || limit < 0 || tokenErr != nil {
		return awswire.Reply{}, sim.Errorf(http.StatusBadRequest, "InvalidArgument", "The max-keys or continuation token provided is incorrect")
	}
	encode := func(key string) string { return key }
	if r.query.Get("encoding-type") == "url" {
		encode = url.QueryEscape
	}
	result := listing{
		Name: r.bucketName, Prefix: encode(prefix), Delimiter: encode(delimiter), StartAfter: encode(r.query.Get("start-after")),
		EncodingType: r.query.Get("encoding-type"), ContinuationToken: token, MaxKeys: limit,
	}

	entries := r.bucket.entries(prefix, delimiter, r.query.Get("start-after"))
	entries = slices.DeleteFunc(entries, func(entry string) bool { return entry <= string(previous) })
	if size := awswire.PageSize(s.world, min(limit, maxKeys)); len(entries) > size {
		if entries = entries[:size]; size > 0 {
			result.IsTruncated = true
			result.NextContinuationToken = base64.StdEncoding.EncodeToString([]byte(entries[size-1]))
		}
	}
	result.KeyCount = len(entries)
	for _, entry := range entries {
		if delimiter != "" && strings.HasSuffix(entry[len(prefix):], delimiter) {
			result.CommonPrefixes = append(result.CommonPrefixes, listedPrefix{encode(entry)})
			continue
		}
		o := r.bucket.objects[entry]
		result.Contents = append(result.Contents, listedObject{encode(entry), o.etag(), "STANDARD", o.modified, len(o.content)})
	}
	reply := xmlReply("ListBucketResult", result)
	reply.Header.Set(regionHeader, r.bucket.region)
	return reply, nil
}

// entries returns the keys under prefix, in order, each cut after its next delimiter.
func (b *bucket) entries(prefix, delimiter, after string) []string {
	var entries []string
	for key := range b.objects {
		rest, ok := strings.CutPrefix(key, prefix)
		if !ok || key <= after {
			continue
		}
		if folder, _, nested := strings.Cut(rest, delimiter); nested && delimiter != "" {
			key = prefix + folder + delimiter
		}
		entries = append(entries, key)
	}
	slices.Sort(entries)
	return slices.Compact(entries)
}
