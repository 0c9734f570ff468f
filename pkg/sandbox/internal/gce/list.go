package gce

import (
	"reflect"
	"strings"

	"github.com/slipway-k8s/slipway/pkg/sandbox/internal/gce/filter"
)

// matching returns one page of the kind's resources whose paths have a prefix.
func (s *served[T]) matching(r *request, prefix string) ([]*entry, string, error) {
	passes, err := filter.Parse(r.query.Get("filter"), reflect.TypeFor[*T]())
	if err != nil {
		return nil, "", invalid("Invalid list filter expression: %v", err)
	}
	var found []*entry
	for _, e := range s.cloud.collections[r.project.id+"/"+s.collection] {
		if strings.HasPrefix(e.path, prefix) && s.cloud.world.Reached(e.listedAt) && passes(reflect.ValueOf(e.value)) {
			found = append(found, e)
		}
	}
	return page(r, "maxResults", 500, found, func(e *entry) string { return e.path })
}

func (s *served[T]) list(r *request) (any, error) {
	entries, next, err := s.matching(r, r.scope()+"/")
	reply := listReply[*T]{NextPageToken: next}
	for _, e := range entries {
		reply.Items = append(reply.Items, e.value.(*T))
	}
	return reply, err
}

type listReply[T any] struct {
	Items         []T    `json:"items,omitempty"`
	NextPageToken string `json:"nextPageToken,omitempty"`
}

func (s *served[T]) aggregatedList(r *request) (any, error) {
	entries, next, err := s.matching(r, "")
	scopes := map[string]map[string][]*T{}
	for _, e := range entries {
		scope := strings.TrimPrefix(e.scope(), "projects/"+r.project.id+"/")
		if scopes[scope] == nil {
			scopes[scope] = map[string][]*T{}
		}
		scopes[scope][s.collection] = append(scopes[scope][s.collection], e.value.(*T))
	}
	return struct {
		Items         map[string]map[string][]*T `json:"items,omitempty"`
		NextPageToken string                     `json:"nextPageToken,omitempty"`
	}{scopes, next}, err
}
