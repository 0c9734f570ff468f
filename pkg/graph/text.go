package graph

import "strings"

// Text is a string with parts that may be known only after apply, such as user
// data that names a load balancer. The zero Text is empty.
type Text struct{ parts []Part }

// Part is a piece of a [Text]: a literal, or an attribute of a task's resource.
type Part struct {
	Literal   string
	Task      *Task
	Attribute string

	read    func(*object) string
	revised bool
}

// Literal is text that is already known.
func Literal(s string) Text {
	if s == "" {
		return Text{}
	}
	return Text{parts: []Part{{Literal: s}}}
}

// Concat joins texts.
func Concat(texts ...Text) Text {
	var joined Text
	for _, t := range texts {
		joined.parts = append(joined.parts, t.parts...)
	}
	return joined
}

// Attribute is something that the cloud chooses when it makes the resource, and
// then keeps. The name is Terraform's for it. The reference must come from [Add].
func Attribute[S State](ref Ref[S], name string, read func(S) string) Text {
	return Text{parts: []Part{{Task: ref.task, Attribute: name, read: func(o *object) string { return read(o.state.(S)) }}}}
}

// Revision is an [Attribute] that changes with every update, such as a version.
func Revision[S State](ref Ref[S], name string, read func(S) string) Text {
	t := Attribute(ref, name, read)
	t.parts[0].revised = true
	return t
}

// Parts returns the pieces in order.
func (t Text) Parts() []Part { return t.parts }

// Known reports whether every part is.
func (t Text) Known() bool {
	_, known := t.canonical()
	return known
}

// String gives the text, with a description in place of each unknown part.
// No part is unknown by the time a driver is asked to write it.
func (t Text) String() string {
	s, _ := t.canonical()
	return s
}

func (t Text) canonical() (string, bool) {
	if len(t.parts) == 1 {
		return t.parts[0].resolve()
	}
	var b strings.Builder
	known := true
	for _, p := range t.parts {
		s, ok := p.resolve()
		b.WriteString(s)
		known = known && ok
	}
	return b.String(), known
}

func (p Part) resolve() (string, bool) {
	if p.Task == nil {
		return p.Literal, true
	}
	actual := p.Task.actual.Load()
	if actual == nil || p.revised && p.Task.revising.Load() {
		return unknown(p.Task), false
	}
	return p.read(actual), true
}

func unknown(t *Task) string { return "(" + t.Address.String() + ", known after apply)" }

func (t Text) appendTasks(tasks []*Task) []*Task {
	for _, p := range t.parts {
		if p.Task != nil {
			tasks = append(tasks, p.Task)
		}
	}
	return tasks
}
