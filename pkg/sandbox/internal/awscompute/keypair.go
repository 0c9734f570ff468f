package awscompute

import (
	"crypto/md5"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"golang.org/x/crypto/ssh"
)

var keyPairKind = kind{service: "ec2", name: "key-pair", prefix: "key", notFound: "InvalidKeyPair.NotFound", idFilter: "key-pair-id"}

type keyPair struct {
	resource
	keyType                types.KeyType
	fingerprint, publicKey string
}

func (k *keyPair) content() any { return []any{k.name, k.fingerprint} }

func (k *keyPair) attributes() attrs {
	return attrs{"key-name": {k.name}, "fingerprint": {k.fingerprint}, "key-type": {string(k.keyType)}}
}

func parseKey(name string, material []byte) (*keyPair, error) {
	key, _, _, _, err := ssh.ParseAuthorizedKey(material)
	if err != nil || key.Type() != ssh.KeyAlgoRSA && key.Type() != ssh.KeyAlgoED25519 {
		return nil, refuse("InvalidKey.Format", "Key is not in valid OpenSSH public key format")
	}
	// EC2 replaces the key's comment with its name.
	k := &keyPair{resource: resource{name: name}, publicKey: strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key))) + " " + name + "\n"}
	if key.Type() == ssh.KeyAlgoED25519 {
		sum := sha256.Sum256(key.Marshal())
		k.keyType, k.fingerprint = "ed25519", base64.StdEncoding.EncodeToString(sum[:])
		return k, nil
	}
	der, err := x509.MarshalPKIXPublicKey(key.(ssh.CryptoPublicKey).CryptoPublicKey())
	k.keyType, k.fingerprint = "rsa", strings.ReplaceAll(fmt.Sprintf("% x", md5.Sum(der)), " ", ":")
	return k, err
}

func (r *region) importKeyPair(in *ec2.ImportKeyPairInput) (*ec2.ImportKeyPairOutput, error) {
	k, err := parseKey(str(in.KeyName), in.PublicKeyMaterial)
	switch {
	case err != nil:
		return nil, err
	case k.name == "" || len(k.name) > 255:
		return nil, invalidValue("A key's name must have 1 to 255 characters")
	case r.keyPairs.byName[k.name] != nil:
		return nil, refuse("InvalidKeyPair.Duplicate", "The keypair '%s' already exists.", k.name)
	}
	k, err = r.keyPairs.create(k, in.TagSpecifications)
	return &ec2.ImportKeyPairOutput{KeyPairId: &k.id, KeyName: &k.name, KeyFingerprint: &k.fingerprint, Tags: k.ec2Tags()}, err
}

func (r *region) describeKeyPairs(in *ec2.DescribeKeyPairsInput) (*ec2.DescribeKeyPairsOutput, error) {
	ids, err := r.keyPairs.idsOf(in.KeyNames, keyPairKind.notFound)
	if err != nil {
		return nil, err
	}
	page, _, err := r.keyPairs.describe(query{ids: append(ids, in.KeyPairIds...), filters: in.Filters}, nil)
	return &ec2.DescribeKeyPairsOutput{KeyPairs: each(page, func(k *keyPair) types.KeyPairInfo {
		out := types.KeyPairInfo{KeyPairId: &k.id, KeyName: &k.name, KeyFingerprint: &k.fingerprint, KeyType: k.keyType, CreateTime: &k.createdAt, Tags: k.ec2Tags()}
		if isSet(in.IncludePublicKey) {
			out.PublicKey = &k.publicKey
		}
		return out
	})}, err
}

// deleteKeyPair succeeds for a name that does not exist.
func (r *region) deleteKeyPair(in *ec2.DeleteKeyPairInput) (*ec2.DeleteKeyPairOutput, error) {
	k := r.keyPairs.byName[str(in.KeyName)]
	if in.KeyName == nil {
		var err error
		if k, err = r.keyPairs.get(in.KeyPairId); err != nil {
			return nil, err
		}
	}
	out := &ec2.DeleteKeyPairOutput{Return: new(true)}
	if k != nil {
		r.keyPairs.remove(k)
		out.KeyPairId = &k.id
	}
	return out, nil
}
