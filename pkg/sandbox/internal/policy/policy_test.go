package policy

import (
	"strings"
	"testing"
)

func document(statements string) string {
	return `{"Version": "2012-10-17", "Statement": [` + statements + `]}`
}

func TestEvaluate(t *testing.T) {
	keys := Keys{}
	keys.SetTags("aws:ResourceTag", map[string]string{"Team": "red"})
	keys.Set("aws:TagKeys", "a", "b")
	keys.Set("aws:userid", "vol-1")
	keys.Set("ec2:VolumeSize", "20")
	request := Request{Action: "ec2:AttachVolume", Resource: "arn:aws:ec2:us-east-1:123456789012:volume/vol-1", Keys: keys}
	allow := func(rest string) string { return `{"Effect": "Allow", ` + rest + `}` }
	on := func(resource string) string { return allow(`"Action": "*", "Resource": "` + resource + `"`) }
	when := func(condition string) string {
		return allow(`"Action": "*", "Resource": "*", "Condition": {` + condition + `}`)
	}
	for statements, want := range map[string]Decision{
		allow(`"Action": ["s3:*", "EC2:attach*"], "Resource": "*"`):          Allow,
		allow(`"Action": "ec2:Attach", "Resource": "*"`):                     Silent,
		allow(`"NotAction": "iam:*", "Resource": "*"`):                       Allow,
		allow(`"Action": "*", "NotResource": "arn:aws:ec2:*"`):               Silent,
		on("*") + `, {"Effect": "Deny", "Action": "ec2:*", "Resource": "*"}`: Deny,

		on("arn:aws:ec2:*:*:volume/vol-?"):         Allow,
		on("arn:aws:ec2:*:*:instance/*"):           Silent,
		on("arn:aws:ec2:*:*:Volume/*"):             Silent,
		on("arn:aws:ec2:*:*:volume/${aws:userid}"): Allow,
		on("arn:aws:ec2:*:*:${aws:username}*"):     Silent,

		when(`"StringEquals": {"aws:resourcetag/team": ["blue", "red"]}`):                  Allow,
		when(`"StringEquals": {"aws:ResourceTag/Team": "Red"}`):                            Silent,
		when(`"StringEquals": {"aws:ResourceTag/Team": "red", "ec2:CreateAction": "Run"}`): Silent,
		when(`"StringEqualsIfExists": {"ec2:CreateAction": "Run"}`):                        Allow,
		when(`"StringNotEquals": {"ec2:CreateAction": "Run"}`):                             Allow,
		when(`"StringNotLike": {"aws:ResourceTag/Team": "r*"}`):                            Silent,
		when(`"Null": {"aws:ResourceTag/Team": false, "aws:RequestTag/Team": "true"}`):     Allow,
		when(`"Null": {"aws:RequestTag/Team": "false"}`):                                   Silent,
		when(`"ForAllValues:StringEquals": {"aws:TagKeys": ["a", "b", "c"]}`):              Allow,
		when(`"ForAllValues:StringEquals": {"aws:TagKeys": "a"}`):                          Silent,
		when(`"ForAllValues:StringEquals": {"absent:key": "a"}`):                           Allow,
		when(`"ForAnyValue:StringEquals": {"aws:TagKeys": "a"}`):                           Allow,
		when(`"ForAnyValue:StringNotEquals": {"absent:key": "a"}`):                         Silent,
		when(`"NumericLessThan": {"ec2:VolumeSize": 100}`):                                 Allow,
		when(`"NumericGreaterThan": {"ec2:VolumeSize": 100}`):                              Silent,
	} {
		d, err := Parse(document(statements))
		if err != nil {
			t.Errorf("%s: %v", statements, err)
		} else if got := Evaluate(request, d); got != want {
			t.Errorf("%s: decision %d, want %d", statements, got, want)
		}
	}
}

func TestParseRefuses(t *testing.T) {
	const rule = `"Effect": "Allow", "Action": "s3:*", "Resource": "*"`
	for text, want := range map[string]string{
		`{`:          "not valid JSON",
		document(``): "no statement",
		document(`{"Effect": "allow", "Action": "*", "Resource": "*"}`):         "effect",
		document(`{"Effect": "Allow", "Action": [], "Resource": "*"}`):          "Action",
		document(`{"Effect": "Allow", "Action": "GetObject", "Resource": "*"}`): "service:Name",
		document(`{"Effect": "Allow", "Action": "*"}`):                          "Resource",
		document(`{"Effect": "Allow", "Action": "*", "Resource": "bucket/*"}`):  "ARN format",
		document(`{` + rule + `, "Principal": "*"}`):                            "principal",
		document(`{` + rule + `, "Conditions": {}}`):                            "unknown field",
		document(`{` + rule + `, "Condition": {"StringEqual": {"a": "b"}}}`):    "operator",
		document(`{` + rule + `, "Sid": "two words"}`):                          "alphanumeric",
		document(`{` + rule + `, "Sid": "A"}, {` + rule + `, "Sid": "A"}`):      "unique",
	} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: error %v, want one about %q", text, err, want)
		}
	}
}
