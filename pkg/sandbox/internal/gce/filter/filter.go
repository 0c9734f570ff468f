// Package filter evaluates the filter parameter of Compute Engine's list calls.
package filter

import (
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
)

// A Func reports whether a resource, a pointer to one of the client's structs, passes.
type Func func(resource reflect.Value) bool

var (
	comparison = regexp.MustCompile(`^([\w.-]+)\s*(!=|=|:|\seq\s|\sne\s)\s*(.+)$`)
	// An operand is a bracketed comparison, whose quoted value may hold brackets.
	operand = regexp.MustCompile(`^(AND|OR)?\s*\(((?:"[^"]*"|'[^']*'|[^()"'])+)\)\s*`)
)

// Parse compiles a filter for resources of a struct type. An unknown field is an error.
func Parse(expr string, resource reflect.Type) (Func, error) {
	expr = strings.TrimSpace(expr)
	if expr == "" {
		return func(reflect.Value) bool { return true }, nil
	}
	if !strings.HasPrefix(expr, "(") {
		f, _, err := parseComparison(expr, resource)
		return f, err
	}
	var all [][]Func // OR binds tighter than AND
	syntaxes := map[bool]bool{}
	for expr != "" {
		m := operand.FindStringSubmatch(expr)
		if m == nil || m[1] != "" && all == nil {
			return nil, fmt.Errorf("cannot parse %q", expr)
		}
		f, isRegexp, err := parseComparison(m[2], resource)
		if err != nil {
			return nil, err
		}
		if syntaxes[isRegexp] = true; len(syntaxes) > 1 || isRegexp && m[1] == "OR" {
			return nil, errors.New("eq and ne cannot be mixed with other operators")
		}
		if m[1] != "OR" {
			all = append(all, nil)
		}
		all[len(all)-1] = append(all[len(all)-1], f)
		expr = expr[len(m[0]):]
	}
	return func(v reflect.Value) bool {
		for _, either := range all {
			if !slices.ContainsFunc(either, func(f Func) bool { return f(v) }) {
				return false
			}
		}
		return true
	}, nil
}

func parseComparison(expr string, resource reflect.Type) (f Func, isRegexp bool, err error) {
	m := comparison.FindStringSubmatch(strings.TrimSpace(expr))
	if m == nil {
		return nil, false, fmt.Errorf("cannot parse %q", expr)
	}
	read, err := reader(strings.Split(m[1], "."), resource)
	if err != nil {
		return nil, false, err
	}
	operator, want := strings.TrimSpace(m[2]), strings.Trim(m[3], `"'`)
	isRegexp = operator == "eq" || operator == "ne"
	matches := func(got string) bool { return got == want }
	switch {
	case isRegexp:
		re, err := regexp.Compile("^(?:" + want + ")$")
		if err != nil {
			return nil, false, err
		}
		matches = re.MatchString
	case want == m[3] && strings.Contains(want, " "):
		return nil, false, fmt.Errorf("cannot parse %q: put each comparison in brackets", expr)
	case operator == ":" && want == "*":
		matches = func(got string) bool { return got != "" }
	}
	negated := operator == "!=" || operator == "ne"
	return func(v reflect.Value) bool { return matches(read(v)) != negated }, isRegexp, nil
}

// reader returns a function that reads the field at a path of JSON names, as text.
func reader(path []string, t reflect.Type) (func(reflect.Value) string, error) {
	switch kind := t.Kind(); {
	case kind == reflect.Pointer:
		read, err := reader(path, t.Elem())
		return func(v reflect.Value) string {
			if v.IsNil() {
				return ""
			}
			return read(v.Elem())
		}, err
	case kind == reflect.Struct && len(path) > 0:
		for i := range t.NumField() {
			if name, _, _ := strings.Cut(t.Field(i).Tag.Get("json"), ","); name == path[0] {
				read, err := reader(path[1:], t.Field(i).Type)
				return func(v reflect.Value) string { return read(v.Field(i)) }, err
			}
		}
	case t == reflect.TypeFor[map[string]string]() && len(path) == 1:
		return func(v reflect.Value) string { return v.Interface().(map[string]string)[path[0]] }, nil
	case len(path) == 0 && kind != reflect.Struct && kind != reflect.Slice && kind != reflect.Map:
		return func(v reflect.Value) string { return fmt.Sprint(v.Interface()) }, nil
	}
	return nil, fmt.Errorf("%s has no field %q to filter by", t, strings.Join(path, "."))
}
