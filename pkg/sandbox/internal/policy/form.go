package policy

import (
	"net/url"
	"strconv"
)

// Items returns the names of a Query request's parameters PREFIX.1, PREFIX.2 and so on, for as long
// as each has the given field. The field is empty for a list of strings.
func Items(form url.Values, prefix, field string) (names []string) {
	for i := 1; form.Has(prefix + "." + strconv.Itoa(i) + field); i++ {
		names = append(names, prefix+"."+strconv.Itoa(i))
	}
	return names
}

// List returns a list of strings from a Query request.
func List(form url.Values, prefix string) (values []string) {
	for _, item := range Items(form, prefix, "") {
		values = append(values, form.Get(item))
	}
	return values
}

// Tags returns a list of tags from a Query request.
func Tags(form url.Values, prefix string) map[string]string {
	tags := map[string]string{}
	for _, item := range Items(form, prefix, ".Key") {
		tags[form.Get(item+".Key")] = form.Get(item + ".Value")
	}
	return tags
}
