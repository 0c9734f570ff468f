package graph

import (
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Value is what a field holds: a [Text], [BoolValue], [IntValue], [LinkValue],
// [ListValue] or [MapValue].
type Value interface {
	// canonical is equal for values that mean the same, and empty for those
	// that mean "not set". It also says whether the value is known yet.
	canonical() (text string, known bool)
	appendTasks([]*Task) []*Task
}

// BoolValue is a switch.
type BoolValue bool

// IntValue is a number.
type IntValue int64

// LinkValue is a [Ref] without its type.
type LinkValue struct {
	Kind string
	Task *Task
	id   string
}

// ListValue is a sequence or, unless Ordered, a set.
type ListValue struct {
	Items   []Value
	Ordered bool
}

// MapValue holds values by key.
type MapValue map[string]Value

func (v BoolValue) canonical() (string, bool) {
	if v {
		return "true", true
	}
	return "", true
}

func (v IntValue) canonical() (string, bool) {
	if v == 0 {
		return "", true
	}
	return strconv.FormatInt(int64(v), 10), true
}

// ID is the target's id, or "" while it does not exist.
func (v LinkValue) ID() string {
	if v.Task == nil {
		return v.id
	}
	if actual := v.Task.actual.Load(); actual != nil {
		return actual.id
	}
	return ""
}

func (v LinkValue) canonical() (string, bool) {
	if v.Task != nil && v.Task.actual.Load() == nil {
		return unknown(v.Task), false
	}
	return v.ID(), true
}

func (v ListValue) canonical() (string, bool) {
	items, known := make([]string, len(v.Items)), true
	for i, item := range v.Items {
		s, ok := item.canonical()
		items[i], known = string(appendSized(nil, s)), known && ok
	}
	if !v.Ordered {
		slices.Sort(items)
		items = slices.Compact(items)
	}
	return strings.Join(items, ","), known
}

func (v MapValue) canonical() (string, bool) {
	var b []byte
	known := true
	for _, key := range slices.Sorted(maps.Keys(v)) {
		s, ok := v[key].canonical()
		b = appendSized(appendSized(b, key), s)
		known = known && ok
	}
	return string(b), known
}

// appendSized delimits text by its length, since quoting whole documents is slow.
func appendSized(b []byte, text string) []byte {
	return append(append(strconv.AppendInt(b, int64(len(text)), 10), ':'), text...)
}

func (BoolValue) appendTasks(tasks []*Task) []*Task { return tasks }
func (IntValue) appendTasks(tasks []*Task) []*Task  { return tasks }

func (v LinkValue) appendTasks(tasks []*Task) []*Task {
	if v.Task == nil {
		return tasks
	}
	return append(tasks, v.Task)
}

func (v ListValue) appendTasks(tasks []*Task) []*Task {
	for _, item := range v.Items {
		tasks = item.appendTasks(tasks)
	}
	return tasks
}

func (v MapValue) appendTasks(tasks []*Task) []*Task {
	for _, key := range slices.Sorted(maps.Keys(v)) {
		tasks = v[key].appendTasks(tasks)
	}
	return tasks
}

// Equal reports whether two values are known and mean the same.
func Equal(a, b Value) bool {
	if x, ok := a.(MapValue); ok {
		if y, ok := b.(MapValue); ok {
			return maps.EqualFunc(x, y, Equal)
		}
	}
	x, xKnown := a.canonical()
	y, yKnown := b.canonical()
	return xKnown && yKnown && x == y
}

// IsZero reports whether a value means "not set".
func IsZero(v Value) bool { return Equal(v, Text{}) }

// appendLinks collects the resources that a value refers to by id.
func appendLinks(links []identity, v Value) []identity {
	switch v := v.(type) {
	case LinkValue:
		if id := v.ID(); id != "" {
			links = append(links, identity{v.Kind, id})
		}
	case ListValue:
		for _, item := range v.Items {
			links = appendLinks(links, item)
		}
	case MapValue:
		for _, item := range v {
			links = appendLinks(links, item)
		}
	}
	return links
}
