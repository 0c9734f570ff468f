package hosts

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	yamlutil "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"github.com/slipway-k8s/slipway/internal/state/layout"
	"github.com/slipway-k8s/slipway/pkg/api"
	"github.com/slipway-k8s/slipway/pkg/graph"
	"github.com/slipway-k8s/slipway/pkg/store"
)

// outline is an object's content as named values, so that a plan can say what
// changed. The private ones are compared but never shown.
type outline struct{ plain, private map[string]string }

func newOutline() outline { return outline{map[string]string{}, map[string]string{}} }

// privateSetting matches the places where users are known to put credentials.
var privateSetting = regexp.MustCompile(`^system\.files\[.*\]\.content$|^system\.hooks\[.*\]\.(manifest$|container\.(env\.|command$))|^node\.containerd\.(override$|additions\..*(auth|password|token))`)

// userInfo matches the credentials in a URL.
var userInfo = regexp.MustCompile(`://[^/\s]*@`)

// outlineConfig works on the JSON, so that it reads any version's config.
func outlineConfig(content []byte) (outline, error) {
	o := newOutline()
	var document any
	decoder := json.NewDecoder(bytes.NewReader(content))
	decoder.UseNumber()
	err := decoder.Decode(&document)
	if err == nil {
		o.add("", document)
	}
	return o, err
}

func (o outline) add(name string, value any) {
	switch value := value.(type) {
	case map[string]any:
		for key, item := range value {
			o.add(strings.TrimPrefix(name+"."+key, "."), item)
		}
	case []any:
		var words []string
		for i, item := range value {
			if record, ok := item.(map[string]any); ok {
				o.add(name+"["+label(record, i)+"]", record)
			} else {
				words = append(words, fmt.Sprint(item))
			}
		}
		if words != nil {
			o.add(name, strings.Join(words, ", "))
		}
	default:
		switch text := fmt.Sprint(value); {
		case privateSetting.MatchString(name) || userInfo.MatchString(text):
			o.private[name] = text
		case strings.HasPrefix(text, "-----BEGIN CERTIFICATE-----") && strings.HasPrefix(name, "keysets."):
			o.plain[name] = "trusted"
		default:
			o.plain[name] = text
		}
	}
}

// label names an item of a list by what identifies it, so that adding one does
// not show as a change to all that follow.
func label(record map[string]any, index int) string {
	for _, key := range []string{"cluster", "name", "path"} {
		if text, ok := record[key].(string); ok {
			return text
		}
	}
	return strconv.Itoa(index)
}

// outlineManifest gives the text of each Kubernetes object.
func outlineManifest(content []byte) (outline, error) {
	o := newOutline()
	documents := yamlutil.NewYAMLReader(bufio.NewReader(bytes.NewReader(content)))
	for {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return o, nil
		}
		var object struct {
			Kind     string
			Metadata struct{ Namespace, Name string }
		}
		if err == nil {
			err = yaml.Unmarshal(document, &object)
		}
		switch name := path.Join(object.Kind, object.Metadata.Namespace, object.Metadata.Name); {
		case err != nil:
			return o, err
		case object.Kind == "Secret":
			o.private[name] = string(document)
		case name != "":
			o.plain[name] = string(document)
		}
	}
}

func addAddons(g *graph.Graph, manifests map[string][]byte) error {
	for _, name := range slices.Sorted(maps.Keys(manifests)) {
		object, err := newObject[addonClass](layout.Addons, manifests[name])
		if err != nil {
			return fmt.Errorf("add-on %s: %w", name, err)
		}
		graph.Add(g, name, object)
	}
	return nil
}

// Difference is a setting that two node configs disagree on. A side that lacks
// the setting is empty, and a private value reads "(hidden)".
type Difference struct {
	Name string `json:"name"`
	Old  string `json:"old"`
	New  string `json:"new"`
}

// Explain compares two of a group's stored node configs, given their digests.
// If either is gone, the error is a [store.ErrNotFound].
func Explain(ctx context.Context, s store.Store, role api.Role, group, oldDigest, newDigest string) ([]Difference, error) {
	var sides [2]outline
	for i, digest := range []string{oldDigest, newDigest} {
		content, _, err := s.Get(ctx, layout.HostObject(role.Slug(), group, digest))
		if err == nil {
			sides[i], err = outlineConfig(content)
		}
		if err != nil {
			return nil, fmt.Errorf("node config %s of %s: %w", digest, group, err)
		}
	}
	differences := append(
		compare(sides[0].plain, sides[1].plain, func(text string) string { return cmp.Or(text, `""`) }),
		compare(sides[0].private, sides[1].private, func(string) string { return "(hidden)" })...)
	slices.SortFunc(differences, func(a, b Difference) int { return strings.Compare(a.Name, b.Name) })
	return differences, nil
}

func compare(old, now map[string]string, show func(string) string) (differences []Difference) {
	for name, was := range old {
		if is, kept := now[name]; !kept {
			differences = append(differences, Difference{Name: name, Old: show(was)})
		} else if is != was {
			differences = append(differences, Difference{name, show(was), show(is)})
		}
	}
	for name, is := range now {
		if _, existed := old[name]; !existed {
			differences = append(differences, Difference{Name: name, New: show(is)})
		}
	}
	return differences
}
