// Package condition evaluates the part of IAM's condition language that limits a
// binding by resource name: resource.name with ==, startsWith and endsWith, joined
// by || and &&, without brackets.
package condition

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// maxOperators is IAM's limit on the logic operators of one expression.
const maxOperators = 12

const literal = `("(?:[^"\\]|\\.)*"|'[^'\\]*')`

var term = regexp.MustCompile(`^\s*resource\.name(?:\.(startsWith|endsWith)\(\s*` + literal + `\s*\)|\s*==\s*` + literal + `)\s*(\|\||&&|$)`)

// A Condition is a list of alternatives, each a list of tests that must all hold.
type Condition [][]func(resource string) bool

// Parse compiles an expression.
func Parse(expression string) (Condition, error) {
	c := Condition{nil}
	for rest, operators := expression, 0; ; operators++ {
		m := term.FindStringSubmatch(rest)
		if m == nil {
			return nil, fmt.Errorf("the sandbox evaluates only tests of resource.name, not %q", rest)
		}
		if operators > maxOperators {
			return nil, fmt.Errorf("an expression may hold %d logic operators", maxOperators)
		}
		text, err := unquote(m[2] + m[3])
		if err != nil {
			return nil, err
		}
		c[len(c)-1] = append(c[len(c)-1], func(resource string) bool {
			switch m[1] {
			case "startsWith":
				return strings.HasPrefix(resource, text)
			case "endsWith":
				return strings.HasSuffix(resource, text)
			}
			return resource == text
		})
		switch m[4] {
		case "":
			return c, nil
		case "||":
			c = append(c, nil)
		}
		rest = rest[len(m[0]):]
	}
}

func unquote(s string) (string, error) {
	if s[0] == '\'' {
		return s[1 : len(s)-1], nil
	}
	return strconv.Unquote(s)
}

// Holds reports whether the condition is true of a resource name.
func (c Condition) Holds(resource string) bool {
	return slices.ContainsFunc(c, func(tests []func(string) bool) bool {
		return !slices.ContainsFunc(tests, func(test func(string) bool) bool { return !test(resource) })
	})
}
