# usage: sh read-store.sh aws|gce OBJECT
#
# Reads an object of the sandbox's state store with this host's own cloud
# identity, and prints the HTTP status.
set -eu
field() { sed -n 's/.*"'"$1"'" *: *"\([^"]*\)".*/\1/p'; }
status() { curl -sS -o /dev/null -w '%{http_code}' "$@"; }

if [ "$1" = gce ]; then
	token=$(curl -fsS -H 'Metadata-Flavor: Google' "http://$GCE_METADATA_HOST/computeMetadata/v1/instance/service-accounts/default/token" | field access_token)
	status -H "Authorization: Bearer $token" "$SLIPWAY_GCE_ENDPOINT/storage/v1/b/slipway-state/o/$(echo "$2" | sed 's#/#%2F#g')?alt=media"
	exit
fi

session=$(curl -fsS -X PUT -H 'X-aws-ec2-metadata-token-ttl-seconds: 60' "$AWS_EC2_METADATA_SERVICE_ENDPOINT/latest/api/token")
role() { curl -fsS -H "X-aws-ec2-metadata-token: $session" "$AWS_EC2_METADATA_SERVICE_ENDPOINT/latest/meta-data/iam/security-credentials/$1"; }
credentials=$(role "$(role '')")
status --aws-sigv4 aws:amz:us-east-1:s3 -u "$(echo "$credentials" | field AccessKeyId):$(echo "$credentials" | field SecretAccessKey)" \
	-H "x-amz-security-token: $(echo "$credentials" | field Token)" -H 'x-amz-content-sha256: UNSIGNED-PAYLOAD' \
	"$AWS_ENDPOINT_URL/slipway-state/$2"
