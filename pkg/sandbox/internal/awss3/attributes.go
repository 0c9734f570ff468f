package awss3

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"slices"

	"github.com/slipway-k8s/slipway/pkg/sandbox/internal/awswire"
	"github.com/slipway-k8s/slipway/pkg/sandbox/internal/sim"
)

func (s *Service) applyACL(r *request, o *object) error {
	switch acl := r.header.Get(aclHeader); acl {
	case "":
		return nil
	case "private", "bucket-owner-full-control":
	case "public-read":
		o.public = true
	default:
		return awswire.Unsupported("the ACL %s", acl)
	}
	if o.public && r.bucket.ownership.Objects == aclsDisabled {
		return sim.Errorf(http.StatusBadRequest, "AccessControlListNotSupported", "The bucket does not allow ACLs")
	}
	if o.public && r.bucket.block != nil && r.bucket.block.BlockPublicAcls {
		return sim.Errorf(http.StatusForbidden, "AccessDenied", "Public ACLs are prevented by the BlockPublicAcls setting.")
	}
	return s.check(r, "PutObjectAcl", r.key)
}

func (s *Service) getACL(r *request) (awswire.Reply, error) {
	o, err := s.find(r)
	if err != nil {
		return awswire.Reply{}, err
	}
	type grantee struct {
		Namespace string `xml:"xmlns:xsi,attr"`
		Type      string `xml:"xsi:type,attr"`
		ID, URI   string `xml:",omitempty"`
	}
	type grant struct {
		Grantee    grantee
		Permission string
	}
	const xsi = "http://www.w3.org/2001/XMLSchema-instance"
	grants := []grant{{grantee{Namespace: xsi, Type: "CanonicalUser", ID: awswire.Account}, "FULL_CONTROL"}}
	if o.public {
		grants = append(grants, grant{grantee{Namespace: xsi, Type: "Group", URI: "http://acs.amazonaws.com/groups/global/AllUsers"}, "READ"})
	}
	return xmlReply("AccessControlPolicy", struct {
		Owner  string  `xml:"Owner>ID"`
		Grants []grant `xml:"AccessControlList>Grant"`
	}{awswire.Account, grants}), nil
}

type tag struct{ Key, Value string }

type tagging struct {
	TagSet struct{ Tag []tag }
}

func (o *object) setTags(tags []tag) error {
	set := map[string]string{}
	for _, t := range tags {
		if _, repeated := set[t.Key]; repeated || t.Key == "" || len(t.Key) > 128 || len(t.Value) > 256 {
			return sim.Errorf(http.StatusBadRequest, "InvalidTag", "The tag %q is repeated, empty or too long.", t.Key)
		}
		set[t.Key] = t.Value
	}
	if len(set) > 10 {
		return sim.Errorf(http.StatusBadRequest, "BadRequest", "Object tags cannot be greater than 10")
	}
	o.tags = set
	return nil
}

func (s *Service) applyTags(r *request, o *object) error {
	values, err := url.ParseQuery(r.header.Get("X-Amz-Tagging"))
	if err != nil {
		return sim.Errorf(http.StatusBadRequest, "InvalidArgument", "The header x-amz-tagging must be encoded as URL query parameters.")
	}
	if len(values) == 0 {
		return nil
	}
	var tags []tag
	for key := range values {
		for _, value := range values[key] {
			tags = append(tags, tag{key, value})
		}
	}
	return cmp.Or(s.check(r, "PutObjectTagging", r.key), o.setTags(tags))
}

func (s *Service) getTagging(r *request) (awswire.Reply, error) {
	o, err := s.find(r)
	if err != nil {
		return awswire.Reply{}, err
	}
	var result tagging
	for _, key := range slices.Sorted(maps.Keys(o.tags)) {
		result.TagSet.Tag = append(result.TagSet.Tag, tag{key, o.tags[key]})
	}
	return xmlReply("Tagging", result), nil
}

func (s *Service) putTagging(r *request) (awswire.Reply, error) {
	o, findErr := s.find(r)
	in, err := decodeXML[tagging](r)
	if err := cmp.Or(findErr, err); err != nil {
		return awswire.Reply{}, err
	}
	return awswire.Reply{}, o.setTags(in.TagSet.Tag)
}

func (s *Service) deleteTagging(r *request) (awswire.Reply, error) {
	o, err := s.find(r)
	if err == nil {
		o.tags = nil
	}
	return noContent, err
}
