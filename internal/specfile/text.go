package specfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxFileSize has room for the largest cluster as kubectl prints it, status included.
const maxFileSize = 4 << 20

// decodeText returns UTF-8 with \n line ends. Bytes of another encoding become
// U+FFFD, which does no harm in a comment and is refused in a value.
func decodeText(data []byte) (string, error) {
	if len(data) > maxFileSize {
		return "", fmt.Errorf("the file is larger than %d MiB, which no Cluster is; check the path", maxFileSize>>20)
	}
	withoutBOM := unicode.UTF8
	// UTF-16 gives itself away by the zero beside its first, ASCII, character.
	if len(data) >= 2 && data[0] == 0 {
		withoutBOM = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	} else if len(data) >= 2 && data[1] == 0 {
		withoutBOM = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(withoutBOM.NewDecoder()), data)
	if err != nil || bytes.IndexByte(text, 0) >= 0 {
		return "", errors.New("the file is not text; save it as UTF-8")
	}
	// Files that were joined have a byte order mark in the middle.
	return strings.NewReplacer("\r\n", "\n", "\r", "\n", "\ufeff", "").Replace(string(text)), nil
}

var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// withYAMLEscapes respells the strings of a JSON file, since the YAML parser
// knows neither \/ nor surrogate pairs.
func withYAMLEscapes(text string) string {
	if !json.Valid([]byte(text)) {
		return text
	}
	return jsonString.ReplaceAllStringFunc(text, func(quoted string) string {
		var plain string
		if json.Unmarshal([]byte(quoted), &plain) != nil {
			return quoted
		}
		return strconv.Quote(plain)
	})
}
