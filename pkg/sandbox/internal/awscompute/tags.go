package awscompute

import (
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

const maxTags = 50

// tagRules are a service's words for the limits that all three put on tags.
type tagRules struct {
	longestKey       int
	invalid, tooMany string
}

var (
	ec2TagRules       = tagRules{127, "InvalidParameterValue", "TagLimitExceeded"}
	scalingTagRules   = tagRules{128, "ValidationError", "LimitExceeded"}
	balancingTagRules = tagRules{128, "ValidationError", "TooManyTags"}
)

// check reports whether added may join existing.
func (rules tagRules) check(existing, added map[string]string) error {
	count := len(added)
	for key := range existing {
		if _, replaced := added[key]; !replaced && !isReservedTag(key) {
			count++
		}
	}
	if count > maxTags {
		return refuse(rules.tooMany, "A resource can have at most %d tags.", maxTags)
	}
	for _, key := range slices.Sorted(maps.Keys(added)) {
		switch {
		case key == "" || utf8.RuneCountInString(key) > rules.longestKey:
			return refuse(rules.invalid, "The tag key '%s' must have 1 to %d characters", key, rules.longestKey)
		case isReservedTag(key):
			return refuse(rules.invalid, "Tag keys starting with 'aws:' are reserved for internal use")
		case utf8.RuneCountInString(added[key]) > 256:
			return refuse(rules.invalid, "The value of the tag '%s' exceeds the maximum length of 256 characters", key)
		}
	}
	return nil
}

func isReservedTag(key string) bool { return strings.HasPrefix(strings.ToLower(key), "aws:") }

func tagMap(tags []types.Tag) map[string]string {
	m := map[string]string{}
	for _, tag := range tags {
		m[str(tag.Key)] = str(tag.Value)
	}
	return m
}

func (r *resource) tagKeys() []string { return slices.Sorted(maps.Keys(r.tags)) }

func (r *resource) ec2Tags() []types.Tag {
	return each(r.tagKeys(), func(key string) types.Tag { return types.Tag{Key: &key, Value: new(r.tags[key])} })
}

// tagsFor reads the tags of a call that creates a resource of this kind.
func (k *kind) tagsFor(specs []types.TagSpecification) (map[string]string, error) {
	tags := map[string]string{}
	for _, spec := range specs {
		if string(spec.ResourceType) != k.name {
			return nil, invalidValue("'%s' is not a valid taggable resource type for this operation.", spec.ResourceType)
		}
		if len(spec.Tags) == 0 {
			return nil, invalidValue("Tag specification must have at least one tag")
		}
		own := tagMap(spec.Tags)
		if len(own) < len(spec.Tags) {
			return nil, invalidValue("Duplicate tag key specified.")
		}
		maps.Copy(tags, own)
	}
	return tags, ec2TagRules.check(nil, tags)
}

// create is add for an EC2 call, which may carry tags.
func (t *table[T]) create(e T, specs []types.TagSpecification) (T, error) {
	tags, err := t.kind.tagsFor(specs)
	if err != nil {
		return e, err
	}
	return t.add(e, tags), nil
}

func (r *region) taggable(ids []string) ([]*resource, error) {
	if len(ids) == 0 {
		return nil, missing("resourceIdSet")
	}
	var found []*resource
	for _, id := range ids {
		prefix, _, _ := strings.Cut(id, "-")
		i := slices.IndexFunc(r.tables, func(t anyTable) bool { return prefix != "" && t.describes().prefix == prefix })
		if i < 0 {
			return nil, refuse("InvalidID", "The ID '%s' is not valid", id)
		}
		b := r.tables[i].resource(id)
		if b == nil || !r.world.Reached(b.visibleAt) {
			return nil, r.tables[i].describes().notFoundError(id)
		}
		found = append(found, b)
	}
	return found, nil
}

func (r *region) createTags(in *ec2.CreateTagsInput) (*ec2.CreateTagsOutput, error) {
	resources, err := r.taggable(in.Resources)
	if err != nil {
		return nil, err
	}
	if len(in.Tags) == 0 {
		return nil, missing("tagSet")
	}
	tags := tagMap(in.Tags)
	for _, b := range resources {
		if err := ec2TagRules.check(b.tags, tags); err != nil {
			return nil, err
		}
	}
	for _, b := range resources {
		maps.Copy(b.tags, tags)
	}
	return &ec2.CreateTagsOutput{}, nil
}

func (r *region) deleteTags(in *ec2.DeleteTagsInput) (*ec2.DeleteTagsOutput, error) {
	resources, err := r.taggable(in.Resources)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(in.Tags, func(tag types.Tag) bool { return isReservedTag(str(tag.Key)) }) {
		return nil, invalidValue("Tag keys starting with 'aws:' are reserved for internal use")
	}
	for _, b := range resources {
		maps.DeleteFunc(b.tags, func(key, value string) bool {
			// With no list of tags, every one of the user's goes.
			return len(in.Tags) == 0 && !isReservedTag(key) || slices.ContainsFunc(in.Tags, func(tag types.Tag) bool {
				return str(tag.Key) == key && or(tag.Value, value) == value
			})
		})
	}
	return &ec2.DeleteTagsOutput{}, nil
}

func (r *region) describeTags(in *ec2.DescribeTagsInput) (*ec2.DescribeTagsOutput, error) {
	err := checkFilters(in.Filters, func(name string) bool {
		return slices.Contains([]string{"key", "value", "resource-id", "resource-type"}, name) || strings.HasPrefix(name, "tag:")
	})
	if err != nil {
		return nil, err
	}
	var tags []types.TagDescription
	for _, t := range r.tables {
		for e := range t.entities() {
			b := e.base()
			if b.kind.service != "ec2" || !r.world.Reached(b.visibleAt) {
				continue
			}
			for _, key := range b.tagKeys() {
				own := attrs{"key": {key}, "value": {b.tags[key]}, "tag:" + key: {b.tags[key]}, "resource-id": {b.id}, "resource-type": {b.kind.name}}
				if matches(in.Filters, func(name string) []string { return own[name] }) {
					tags = append(tags, types.TagDescription{Key: &key, Value: new(b.tags[key]), ResourceId: &b.id, ResourceType: types.ResourceType(b.kind.name)})
				}
			}
		}
	}
	tags, next, err := pageOf(r, tags, ec2Pages, in.MaxResults, in.NextToken)
	return &ec2.DescribeTagsOutput{Tags: tags, NextToken: next}, err
}
