// Package escape keeps someone else's text from steering a terminal or a shell.
package escape

import (
	"strings"
	"unicode"
)

// Line puts text on one line. Whatever else a terminal would obey or hide shows as U+FFFD.
func Line(text string) string {
	return strings.Map(func(c rune) rune {
		switch {
		case unicode.IsGraphic(c):
			return c
		case unicode.IsSpace(c):
			return ' '
		}
		return unicode.ReplacementChar
	}, text)
}

// ShellWord quotes text so that a POSIX shell reads it as one word, unchanged.
func ShellWord(text string) string {
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
