// Package formula knows the texts that a spreadsheet would run, and how CSV keeps them as text.
package formula

import (
	"bytes"
	"regexp"
	"unicode/utf8"
)

// Escape keeps a spreadsheet from running the text that it is put before.
const Escape = '\''

// fullWidth is the first byte of the full-width signs, which Excel in East Asia takes for the plain ones.
const fullWidth = 0xef

// harmless is a lone sign or a signed number, which computes nothing.
var harmless = regexp.MustCompile(`^[-+]\d*(\.\d+)?$`)

// mayStart has the first bytes of all that Is accepts.
var mayStart = [256]bool{'=': true, '+': true, '-': true, '@': true, Escape: true, ' ': true, '\t': true, '\r': true, '\n': true, fullWidth: true}

// Is reports whether a text needs an Escape. One that has some already gets another, so that taking
// one off gives the text back.
func Is(text []byte) bool { return len(text) > 0 && mayStart[text[0]] && startsFormula(text) }

func startsFormula(text []byte) bool {
	text = bytes.TrimLeft(text, "' \t\r\n")
	switch first, _ := utf8.DecodeRune(text); first {
	case '=', '+', '-', '@', '＝', '＋', '－', '＠':
		return !harmless.Match(text)
	}
	return false
}
