package awswire

import (
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/traits"

	"github.com/slipway-k8s/slipway/pkg/sandbox/internal/sim"
)

// parameter is a node of the tree that dotted parameter names spell out.
type parameter struct {
	value    string
	children map[string]*parameter
}

func (p *parameter) child(name string) *parameter {
	if p.children[name] == nil {
		if p.children == nil {
			p.children = map[string]*parameter{}
		}
		p.children[name] = &parameter{}
	}
	return p.children[name]
}

// decoder fills one of the SDK's Input types. The SDK generates no code to
// read them, so it goes by their schemas: a member's name, capitalised, is its
// Go field.
type decoder struct {
	ec2       bool
	action    string
	supported []string
}

func (q *Query) decode(c *Call, a action) (any, error) {
	root := &parameter{}
	for key, values := range c.Form {
		if key == "Action" || key == "Version" || strings.HasPrefix(key, "X-Amz-") {
			continue
		}
		p := root
		for name := range strings.SplitSeq(key, ".") {
			p = p.child(name)
		}
		p.value = values[0]
	}

	input := reflect.New(a.input)
	var probe encoder
	input.Interface().(smithy.Serializable).Serialize(&probe)
	d := decoder{ec2: q.EC2, action: c.Action, supported: a.supported}
	return input.Interface(), d.structure(root, probe.root, input.Elem(), "")
}

func (d decoder) structure(p *parameter, schema *smithy.Schema, v reflect.Value, path string) error {
	for _, name := range slices.Sorted(maps.Keys(p.children)) {
		member := d.member(schema, name)
		if member == nil {
			return d.invalid("UnknownParameter", "The parameter %s is not recognized", path+name)
		}
		field := capitalize(member.MemberName())
		if !d.supports(path + field) {
			return Unsupported("the parameter %s of %s", path+field, d.action)
		}
		if err := d.value(p.children[name], member, v.FieldByName(field), path+field); err != nil {
			return err
		}
	}
	return nil
}

func (d decoder) member(schema *smithy.Schema, name string) *smithy.Schema {
	if schema == nil {
		return nil
	}
	for _, member := range schema.Members() {
		wire := xmlName(member)
		if d.ec2 {
			wire = capitalize(wire)
			if trait, ok := smithy.SchemaTrait[*traits.EC2QueryName](member); ok {
				wire = trait.Name
			}
		}
		if wire == name {
			return member
		}
	}
	return nil
}

func (d decoder) supports(path string) bool {
	return slices.ContainsFunc(d.supported, func(s string) bool {
		return s == path || strings.HasPrefix(path, s+".") || strings.HasPrefix(s, path+".")
	})
}

func (d decoder) value(p *parameter, schema *smithy.Schema, v reflect.Value, path string) error {
	if v.Kind() == reflect.Pointer {
		v.Set(reflect.New(v.Type().Elem()))
		v = v.Elem()
	}
	switch schema.Type() {
	case smithy.ShapeTypeStructure:
		return d.structure(p, schema, v, path+".")
	case smithy.ShapeTypeList:
		return d.list(p, schema, v, path)
	}
	if len(p.children) > 0 {
		return Unsupported("the form of the parameter %s of %s", path, d.action)
	}
	parsed, err := parseScalar(schema.Type(), p.value)
	if err != nil {
		return d.invalid("InvalidParameterValue", "Invalid value %q for %s", p.value, path)
	}
	v.Set(reflect.ValueOf(parsed).Convert(v.Type()))
	return nil
}

func (d decoder) list(p *parameter, schema *smithy.Schema, v reflect.Value, path string) error {
	if !d.ec2 && len(p.children) == 1 {
		if items, ok := p.children[xmlName(schema.ListMember())]; ok {
			p = items
		}
	}
	v.Set(reflect.MakeSlice(v.Type(), len(p.children), len(p.children)))
	for i := range len(p.children) {
		item, ok := p.children[strconv.Itoa(i+1)]
		if !ok {
			return d.invalid("InvalidParameterValue", "The items of %s are not numbered from 1", path)
		}
		if err := d.value(item, schema.ListMember(), v.Index(i), path); err != nil {
			return err
		}
	}
	return nil
}

func parseScalar(shape smithy.ShapeType, text string) (any, error) {
	switch shape {
	case smithy.ShapeTypeString, smithy.ShapeTypeEnum:
		return text, nil
	case smithy.ShapeTypeBoolean:
		return strconv.ParseBool(text)
	case smithy.ShapeTypeInteger:
		return strconv.ParseInt(text, 10, 32)
	case smithy.ShapeTypeLong:
		return strconv.ParseInt(text, 10, 64)
	case smithy.ShapeTypeFloat, smithy.ShapeTypeDouble:
		return strconv.ParseFloat(text, 64)
	case smithy.ShapeTypeBlob:
		return base64.StdEncoding.DecodeString(text)
	case smithy.ShapeTypeTimestamp:
		return time.Parse(time.RFC3339, text)
	}
	return nil, fmt.Errorf("shape %d is not a scalar", shape)
}

// invalid uses EC2's code for EC2. The other services have one for all.
func (d decoder) invalid(code, format string, args ...any) error {
	if !d.ec2 {
		code = "ValidationError"
	}
	return sim.Errorf(http.StatusBadRequest, code, format, args...)
}

func xmlName(member *smithy.Schema) string {
	if trait, ok := smithy.SchemaDirectTrait[*traits.XMLName](member); ok {
		return trait.Name
	}
	return member.MemberName()
}

func capitalize(s string) string {
	if s[0] < 'a' {
		return s
	}
	return strings.ToUpper(s[:1]) + s[1:]
}
