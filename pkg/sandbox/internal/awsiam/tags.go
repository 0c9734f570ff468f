package awsiam

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam/types"

	"github.com/slipway-k8s/slipway/pkg/sandbox/internal/sim"
)

const maxTags = 50

// These are slow to compile, which every slipway command would pay for at its start.
var (
	tagKey   = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\pL\pZ\pN_.:/=+@-]{1,128}$`) })
	tagValue = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\pL\pZ\pN_.:/=+@-]{0,256}$`) })
)

// tag adds or replaces tags. Unlike EC2's, their keys ignore case and their alphabet is narrow.
func (e *entity) tag(tags []types.Tag) error {
	merged := slices.Clone(e.tags)
	seen := map[string]bool{}
	for _, tag := range tags {
		key, value := aws.ToString(tag.Key), aws.ToString(tag.Value)
		switch lower := strings.ToLower(key); {
		case !tagKey().MatchString(key) || !tagValue().MatchString(value):
			return invalid("The tag %q=%q is too long or holds other than letters, digits, spaces and _.:/=+-@", key, value)
		case strings.HasPrefix(lower, "aws:"):
			return invalidInput("Tag keys beginning with aws: are reserved for system use.")
		case seen[lower]:
			return invalidInput("Duplicate tag keys found. Please note that Tag keys are case insensitive.")
		default:
			seen[lower] = true
		}
		merged = append(withoutTag(merged, key), types.Tag{Key: &key, Value: &value})
	}
	if len(merged) > maxTags {
		return overLimit("The number of tags has reached the maximum limit.")
	}
	slices.SortFunc(merged, func(a, b types.Tag) int { return strings.Compare(*a.Key, *b.Key) })
	e.tags = merged
	return nil
}

func withoutTag(tags []types.Tag, key string) []types.Tag {
	return slices.DeleteFunc(tags, func(tag types.Tag) bool { return strings.EqualFold(*tag.Key, key) })
}

func (e *entity) tagMap() map[string]string {
	tags := map[string]string{}
	for _, tag := range e.tags {
		tags[*tag.Key] = *tag.Value
	}
	return tags
}

// tagger serves the tag actions of one kind, given the way that its actions name a resource.
type tagger[R resource] struct {
	world *sim.World
	find  func(*string) (R, error)
}

func (t tagger[R]) tag(name *string, tags []types.Tag) error {
	r, err := t.find(name)
	if err != nil {
		return err
	}
	return r.base().tag(tags)
}

func (t tagger[R]) untag(name *string, keys []string) error {
	r, err := t.find(name)
	if err != nil {
		return err
	}
	for _, key := range keys {
		r.base().tags = withoutTag(r.base().tags, key)
	}
	return nil
}

func (t tagger[R]) list(name, marker *string, maxItems *int32) ([]types.Tag, *string, error) {
	r, err := t.find(name)
	if err != nil {
		return nil, nil, err
	}
	return page(t.world, append([]types.Tag{}, r.base().tags...), func(tag types.Tag) string { return *tag.Key }, marker, maxItems)
}
