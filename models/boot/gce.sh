download() {
  local metadata=http://${GCE_METADATA_HOST:-metadata.google.internal}/computeMetadata/v1
  local endpoint=${SLIPWAY_GCE_ENDPOINT:-https://storage.googleapis.com} token
  token=$(get --noproxy '*' -H 'Metadata-Flavor: Google' "$metadata/instance/service-accounts/default/token") || return
  printf 'Authorization: Bearer %s\n' "$(json access_token <<<"$token")" |
    get -H @- -o "$1" "${endpoint%/}$NODEUP_PATH?alt=media"
}
