hmac() { printf '%s' "$2" | openssl dgst -sha256 -mac HMAC -macopt "$1" | sed 's/.* //'; }

# Signs with openssl, since not every stock curl can sign a request to S3.
download() {
  local imds=${AWS_EC2_METADATA_SERVICE_ENDPOINT:-http://169.254.169.254}
  local endpoint=${AWS_ENDPOINT_URL_S3:-${AWS_ENDPOINT_URL:-$S3_ENDPOINT}}
  local roles session role credentials host time scope headers names request key part
  imds=${imds%/} endpoint=${endpoint%/} host=${endpoint#*://}
  roles=$imds/latest/meta-data/iam/security-credentials/
  session=$(get --noproxy '*' -X PUT -H 'X-aws-ec2-metadata-token-ttl-seconds: 300' "$imds/latest/api/token") &&
    role=$(get --noproxy '*' -H "X-aws-ec2-metadata-token: $session" "$roles") &&
    credentials=$(get --noproxy '*' -H "X-aws-ec2-metadata-token: $session" "$roles$role") || return

  time=$(date -u +%Y%m%dT%H%M%SZ)
  scope=${time%T*}/$S3_REGION/s3/aws4_request
  names='host;x-amz-content-sha256;x-amz-date;x-amz-security-token'
  headers=$(printf '%s\n' "host:$host" "x-amz-content-sha256:$(sha256 </dev/null)" \
    "x-amz-date:$time" "x-amz-security-token:$(json Token <<<"$credentials")")
  request=$(printf 'GET\n%s\n\n%s\n\n%s\n%s' "$NODEUP_PATH" "$headers" "$names" "$(sha256 </dev/null)" | sha256)
  key=key:AWS4$(json SecretAccessKey <<<"$credentials")
  for part in ${scope//\// } "$(printf 'AWS4-HMAC-SHA256\n%s\n%s\n%s' "$time" "$scope" "$request")"; do
    key=hexkey:$(hmac "$key" "$part")
  done
  printf '%s\nauthorization: AWS4-HMAC-SHA256 Credential=%s/%s, SignedHeaders=%s, Signature=%s\n' \
    "$headers" "$(json AccessKeyId <<<"$credentials")" "$scope" "$names" "${key#hexkey:}" |
    get ${AWS_CA_BUNDLE:+--cacert "$AWS_CA_BUNDLE"} -H @- -o "$1" "$endpoint$NODEUP_PATH"
}
