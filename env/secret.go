package env

import (
	"fmt"
	"io"
)

// Secret is text that cannot be printed, logged or marshalled by accident.
type Secret struct {
	// A function, because fmt follows pointers inside unexported fields.
	text func() string
}

// NewSecret wraps text.
func NewSecret(text string) Secret { return Secret{text: func() string { return text }} }

// Reveal returns the text.
func (s Secret) Reveal() string {
	if s.text == nil {
		return ""
	}
	return s.text()
}

// Format hides the text from every fmt verb.
func (Secret) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, "[secret]") }
