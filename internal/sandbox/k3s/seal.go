package k3s

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha1" //nolint:gosec // k3s derives this key with SHA-1
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"strings"
)

// ErrWrongToken is k3s's complaint about a datastore that another token sealed.
var ErrWrongToken = errors.New("bootstrap data already found and encrypted with different token")

// BootstrapKey is the etcd key of the sealed bootstrap data, for the server token's password.
func BootstrapKey(password string) string {
	sum := sha256.Sum256([]byte(password))
	return "/bootstrap/" + hex.EncodeToString(sum[:])[:12]
}

// Seal encrypts the data as k3s stores it in etcd: <salt>:<base64 of nonce and ciphertext>.
func (b *Bootstrap) Seal(password string) ([]byte, error) {
	plain, err := json.Marshal(b)
	if err != nil {
		return nil, err
	}
	salt := hex.EncodeToString([]byte(rand.Text()[:8]))
	gcm, err := bootstrapCipher(password, salt)
	if err != nil {
		return nil, err
	}
	return []byte(salt + ":" + base64.StdEncoding.EncodeToString(gcm.Seal(nil, nil, plain, nil))), nil
}

// Unseal reverses Seal.
func Unseal(sealed []byte, password string) (*Bootstrap, error) {
	salt, encoded, _ := strings.Cut(string(sealed), ":")
	ciphertext, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return nil, err
	}
	gcm, err := bootstrapCipher(password, salt)
	if err != nil {
		return nil, err
	}
	plain, err := gcm.Open(nil, nil, ciphertext, nil)
	if err != nil {
		return nil, ErrWrongToken
	}
	b := &Bootstrap{}
	return b, json.Unmarshal(plain, b)
}

func bootstrapCipher(password, salt string) (cipher.AEAD, error) {
	key, err := pbkdf2.Key(sha1.New, password, []byte(salt), 4096, 32)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}
