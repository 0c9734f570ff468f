package awsroute53

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	octalEscape = regexp.MustCompile(`\\[0-3][0-7]{2}`)
	needsEscape = regexp.MustCompile(`[^a-z0-9_.-]`)
	validName   = regexp.MustCompile(`^([!-\-/-~]{1,63}\.)+$`)
)

// unescape returns a name as DNS sees it: in lower case, with its final dot.
func unescape(name string) string {
	name = octalEscape.ReplaceAllStringFunc(name, func(escape string) string {
		code, _ := strconv.ParseUint(escape[1:], 8, 8) // The pattern has checked it.
		return string(rune(code))
	})
	return strings.ToLower(strings.TrimSuffix(name, ".")) + "."
}

// canonical returns a name as Route 53 gives it back.
func canonical(name string) string {
	return needsEscape.ReplaceAllStringFunc(unescape(name), func(c string) string { return fmt.Sprintf(`\%03o`, c[0]) })
}

func isValid(name string) bool {
	name = unescape(name)
	return len(name) <= 255 && validName.MatchString(name)
}

// sortKey puts a name in Route 53's order, which is that of the text "com.example.www.".
func sortKey(name string) string {
	labels := strings.Split(strings.TrimSuffix(unescape(name), "."), ".")
	slices.Reverse(labels)
	return strings.Join(labels, ".") + "."
}

func within(name, domain string) bool { return strings.HasSuffix("."+name, "."+domain) }
