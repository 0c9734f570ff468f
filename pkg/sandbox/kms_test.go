package sandbox_test

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/kms"
)

func TestKMSBindsCiphertextToKeyAndContext(t *testing.T) {
	asAdministrator(t, func(a account) {
		key := accepted(a, a.kms.CreateKey, kms.CreateKeyInput{}).KeyMetadata
		other := accepted(a, a.kms.CreateKey, kms.CreateKeyInput{}).KeyMetadata
		accepted(a, a.kms.CreateAlias, kms.CreateAliasInput{AliasName: new("alias/state"), TargetKeyId: key.KeyId})
		context := map[string]string{"cluster": "a"}
		data := accepted(a, a.kms.GenerateDataKey, kms.GenerateDataKeyInput{KeyId: new("alias/state"), KeySpec: "AES_256", EncryptionContext: context})
		decrypt := kms.DecryptInput{CiphertextBlob: data.CiphertextBlob, EncryptionContext: context}
		same(a, accepted(a, a.kms.Decrypt, decrypt).Plaintext, data.Plaintext)
		same(a, len(data.Plaintext), 32)

		refused(a, "InvalidCiphertextException", a.kms.Decrypt, kms.DecryptInput{CiphertextBlob: data.CiphertextBlob})
		refused(a, "IncorrectKeyException", a.kms.Decrypt, kms.DecryptInput{CiphertextBlob: data.CiphertextBlob, EncryptionContext: context, KeyId: other.Arn})
		refused(a, "AccessDeniedException", a.allowed(`{"Effect": "Allow", "Action": "kms:*", "Resource": "`+*other.Arn+`"}`).kms.Decrypt, decrypt)
		refused(a, "ValidationException", a.kms.Encrypt, kms.EncryptInput{KeyId: key.Arn, Plaintext: make([]byte, 4097)})
		refused(a, "NotFoundException", a.in("eu-west-1").kms.Encrypt, kms.EncryptInput{KeyId: key.Arn, Plaintext: []byte("x")})
	})
}
