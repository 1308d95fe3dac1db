// Package spelling guesses what a misspelt key was meant to be.
package spelling

import (
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the field that a key is a slip of the finger from, or "".
func Nearest(key string, fields []string) (meant string) {
	const longestField = 64
	if len(key) > longestField {
		return ""
	}
	least := 2 + len(key)/4
	for _, field := range fields {
		if distance := levenshtein.ComputeDistance(strings.ToLower(key), strings.ToLower(field)); distance < least {
			meant, least = field, distance
		}
	}
	return meant
}
