package keys_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/lotse-k8s/lotse/internal/keys"
)

// goldenText holds the bytes 0 to 31.
const goldenText = "LOTSE1-AAAQEAYE-AUDAOCAJ-BIFQYDIO-B4IBCEQT-CQKRMFYY-DENBWHA5-DYPWGDON"

func goldenKey(t *testing.T) keys.Recovery {
	t.Helper()
	key, err := keys.Parse(goldenText)
	require.NoError(t, err)
	return key
}

// These values come from a second implementation (Python's hmac and OpenSSL).
// If one changes, every existing cluster is locked out.
func TestDerivationsNeverChange(t *testing.T) {
	key := goldenKey(t)
	assert.Equal(t, goldenText, key.Reveal())
	assert.Equal(t, "8fe1af626212a99a1aca", key.ClusterID())
	assert.Equal(t, "770f6b3dd603344f90610e228eeb4a5123fa7edb755db91e13aada5c06842588", key.ServerPassword())
	assert.Equal(t, "2d50e7fc2e9a8162bbbc798c5a3cd8585570a293907d19b6943dc50b2a1025a0", key.AgentPassword())
	assert.Equal(t, "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIINSSQ8QbSXD4CcyaiSjhb61SMAtivXhrCKCgigS+kCJ", key.LoginKey().Authorized())
	assert.Equal(t, "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIM0gHF+mYy5BaXt22qqK2V6AkGCbxoj0TI4RgWAULnF2", key.BootHostKey("prod-api-1", "abc").Authorized())
	assert.Equal(t, "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIEoqeQ9rljNWVrnHNBLLhVhtz0VT2qgsUJBTFEETBdCf", key.HostKey("prod-api-1", "abc").Authorized())

	const pin = "K10314a01b67979d4ecc6667666046246e726d9848903e33d0e63fab1165aea9d94"
	assert.Equal(t, pin+"::server:"+key.ServerPassword(), key.ServerToken([]byte("ca\n")))
	assert.Equal(t, pin+"::node:"+key.AgentPassword(), key.AgentToken([]byte("ca\n")))
}

func TestHostKeysDifferByNodeAndNonce(t *testing.T) {
	key := goldenKey(t)
	assert.NotEqual(t, key.HostKey("a-1", "2b").Authorized(), key.HostKey("a-12", "b").Authorized())
	assert.NotEqual(t, key.HostKey("a", keys.NewNonce()).Authorized(), key.HostKey("a", keys.NewNonce()).Authorized())
}

func TestPrivateHalfMatchesPublicHalf(t *testing.T) {
	login := keys.Generate().LoginKey()
	signer, err := ssh.ParsePrivateKey(login.PrivatePEM())
	require.NoError(t, err)
	assert.Equal(t, login.Public().Marshal(), signer.PublicKey().Marshal())
}

func TestParseForgivesLayout(t *testing.T) {
	key, err := keys.Parse("  " + strings.ToLower(strings.ReplaceAll(goldenText, "-", " \r\n")))
	require.NoError(t, err)
	assert.Equal(t, goldenText, key.Reveal())
}

func TestAKeyFileFromWindowsIsRead(t *testing.T) {
	for name, saved := range map[string]encoding.Encoding{
		"UTF-8 with a BOM":       unicode.UTF8BOM,
		"UTF-16LE":               unicode.UTF16(unicode.LittleEndian, unicode.UseBOM),
		"UTF-16BE":               unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
		"UTF-16LE without a BOM": unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM),
		"UTF-16BE without a BOM": unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM),
	} {
		text, err := saved.NewEncoder().Bytes([]byte(goldenText + "\r\n"))
		require.NoError(t, err)
		path := filepath.Join(t.TempDir(), "prod.key")
		require.NoError(t, os.WriteFile(path, text, 0o600))
		if key, err := keys.ReadFile(path); assert.NoError(t, err, name) {
			assert.Equal(t, goldenText, key.Reveal(), name)
		}
	}
}

func TestParseCatchesEverySingleTypo(t *testing.T) {
	for i := range len(goldenText) {
		for _, typo := range "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789=" {
			if rune(goldenText[i]) != typo {
				_, err := keys.Parse(goldenText[:i] + string(typo) + goldenText[i+1:])
				require.Error(t, err, "%c at %d", typo, i)
			}
		}
	}
	_, err := keys.Parse(goldenText[:30])
	assert.EqualError(t, err, "the recovery key has 21 characters after LOTSE1, and needs 56: copy all of it")
}

func TestKeyCannotBePrintedByAccident(t *testing.T) {
	key := goldenKey(t)
	holder := struct{ Shown, hidden keys.Recovery }{key, key}
	var out bytes.Buffer
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%d"} {
		fmt.Fprintf(&out, verb, holder)
	}
	require.NoError(t, json.NewEncoder(&out).Encode(holder))
	slog.New(slog.NewTextHandler(&out, nil)).Info("", "key", key)
	for _, leak := range []string{goldenText[7:15], "1 2 3 4", "0x1, 0x2", "\x01\x02"} {
		assert.NotContains(t, out.String(), leak)
	}
}

func TestSavedKeyIsPrivateAndNeverOverwritten(t *testing.T) {
	home, key := t.TempDir(), keys.Generate()
	_, err := keys.Load(home, "prod")
	require.ErrorIs(t, err, fs.ErrNotExist)

	require.NoError(t, keys.Save(home, "prod", key))
	require.NoError(t, keys.Save(home, "prod", key))
	require.ErrorContains(t, keys.Save(home, "prod", keys.Generate()), "another cluster named prod")

	loaded, err := keys.Load(home, "prod")
	require.NoError(t, err)
	assert.Equal(t, key.Reveal(), loaded.Reveal())
	info, err := os.Stat(keys.Path(home, "prod"))
	require.NoError(t, err)
	assert.Equal(t, fs.FileMode(0o600), info.Mode())
}

func TestRetiringFreesTheNameAndKeepsTheKey(t *testing.T) {
	home, key := t.TempDir(), keys.Generate()
	require.NoError(t, keys.Save(home, "prod", key))
	path, err := keys.Retire(home, "prod")
	require.NoError(t, err)
	require.NoError(t, keys.Save(home, "prod", keys.Generate()))

	kept, err := keys.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, key.Reveal(), kept.Reveal())
}
