package policy

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Request is one permission that a call needs.
type Request struct {
	Action   string // such as ec2:CreateTags
	Resource string // an ARN, or "*" for an action that has no resource
	Keys     Keys
	// Principals are the names by which a trust or resource policy may know the caller.
	Principals []string
}

// Keys holds a request's condition keys. Their names ignore case, so add them with Set.
type Keys map[string][]string

// Set gives a key its values. A key without values is absent.
func (k Keys) Set(name string, values ...string) {
	if len(values) > 0 {
		k[strings.ToLower(name)] = values
	}
}

// SetTags adds one key for each tag, under a prefix such as aws:ResourceTag.
func (k Keys) SetTags(prefix string, tags map[string]string) {
	for key, value := range tags {
		k.Set(prefix+"/"+key, value)
	}
}

// SetRequestTags adds the keys for the tags that a call sets or removes.
func (k Keys) SetRequestTags(tags map[string]string) {
	k.SetTags("aws:RequestTag", tags)
	k.Set("aws:TagKeys", slices.Collect(maps.Keys(tags))...)
}

// Decision is what policies say of a request. A greater one overrides a lesser.
type Decision int

// The decisions.
const (
	Silent Decision = iota // no statement applies, which denies unless another policy allows
	Allow
	Deny
)

// Evaluate decides a request by all the documents together.
func Evaluate(r Request, documents ...*Document) Decision {
	decision := Silent
	for _, d := range documents {
		for _, s := range d.Statement {
			if !s.appliesTo(r) {
				continue
			}
			if s.Effect == "Deny" {
				return Deny
			}
			decision = Allow
		}
	}
	return decision
}

func (s Statement) appliesTo(r Request) bool {
	isAction := func(pattern string) bool { return like(strings.ToLower(pattern), strings.ToLower(r.Action)) }
	isResource := func(pattern string) bool {
		pattern, ok := r.Keys.substitute(pattern)
		return ok && arnLike(pattern, r.Resource)
	}
	return covers(s.Action, s.NotAction, isAction) && covers(s.Resource, s.NotResource, isResource) &&
		s.Principal.include(r.Principals) && s.conditionsHold(r.Keys)
}

func covers(listed, excepted []string, matches func(pattern string) bool) bool {
	if listed != nil {
		return slices.ContainsFunc(listed, matches)
	}
	return !slices.ContainsFunc(excepted, matches)
}

func (p principals) include(names []string) bool {
	for _, identities := range p {
		if slices.ContainsFunc(identities, func(id string) bool { return id == "*" || slices.Contains(names, id) }) {
			return true
		}
	}
	return p == nil
}

var variablePattern = regexp.MustCompile(`\$\{[^}]+\}`)

// substitute fills in policy variables. One that has no single value matches nothing.
func (k Keys) substitute(text string) (string, bool) {
	ok := true
	text = variablePattern.ReplaceAllStringFunc(text, func(variable string) string {
		values := k[strings.ToLower(variable[2:len(variable)-1])]
		ok = ok && len(values) == 1
		return strings.Join(values, "")
	})
	return text, ok
}

// arnLike matches field by field: a wildcard in the region cannot reach into the account.
func arnLike(pattern, arn string) bool {
	patterns := strings.SplitN(pattern, ":", 6)
	return slices.EqualFunc(patterns, strings.SplitN(arn, ":", len(patterns)), like)
}

// like matches text against a pattern in which * is any run of characters and ? any one.
func like(pattern, text string) bool {
	p, t := 0, 0
	star, resume := -1, 0
	for t < len(text) {
		switch {
		case p < len(pattern) && pattern[p] == '*':
			star, resume = p, t
			p++
		case p < len(pattern) && (pattern[p] == '?' || pattern[p] == text[t]):
			p++
			t++
		case star >= 0:
			resume++
			p, t = star+1, resume
		default:
			return false
		}
	}
	return strings.Trim(pattern[p:], "*") == ""
}
