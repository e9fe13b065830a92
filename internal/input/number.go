package input

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/width"

	"github.com/skep-lake/skep/catalog/batch"
)

const (
	currencySigns = "$€£¥₹₩"
	groupSpaces   = " '’\u00a0\u202f\u2009"
)

// number is a text read with each decimal mark.
type number struct {
	marks        DecimalMark // with which it is a number
	point, comma string      // the readings, as Vector.Parse takes them
}

func readNumber(text string) (n number) {
	var ok bool
	if n.point, ok = respell(text, DecimalPoint); ok {
		n.marks |= DecimalPoint
	}
	if n.comma, ok = respell(text, DecimalComma); ok {
		n.marks |= DecimalComma
	}
	return n
}

func (n number) isAmbiguous() bool { return n.marks == DecimalPoint|DecimalComma && n.point != n.comma }

func (n number) with(mark DecimalMark) string {
	if mark == DecimalComma {
		return n.comma
	}
	return n.point
}

func (n number) ambiguity(text string) error {
	return fmt.Errorf("%q may be %s or %s; pass --decimal-mark point or comma", text, n.point, n.comma)
}

// isGrouped reports whether a text is digits in threes, or in twos and a last three as in India.
func isGrouped(text, separator string) bool {
	first, rest, _ := strings.Cut(text, separator)
	if first == "" || first[0] == '0' || len(first) > 3 || !isDigits(first) {
		return false
	}
	inThrees, inTwos := true, len(first) <= 2
	for {
		group, after, more := strings.Cut(rest, separator)
		if !more || !isDigits(group) {
			return len(group) == 3 && isDigits(group) && (inThrees || inTwos)
		}
		rest, inThrees, inTwos = after, inThrees && len(group) == 3, inTwos && len(group) == 2
	}
}

// respell strips a number of its grouping and currency, and gives it a plain sign and point.
func respell(text string, mark DecimalMark) (string, bool) {
	sign, text := cutSign(text)
	point, separators := ".", ","+groupSpaces
	if mark == DecimalComma {
		point, separators = ",", "."+groupSpaces
	}
	exponent := ""
	if at := strings.IndexAny(text, "eE"); at >= 0 {
		text, exponent = text[:at], text[at:]
		if digits := strings.TrimLeft(exponent[1:], "+-"); digits == "" || !isDigits(digits) || len(exponent)-len(digits) > 2 {
			return "", false
		}
	}
	whole, fraction, _ := strings.Cut(text, point)
	if !isDigits(whole) {
		at := strings.IndexAny(whole, separators)
		if at < 0 || exponent != "" {
			return "", false
		}
		_, size := utf8.DecodeRuneInString(whole[at:])
		separator := whole[at : at+size]
		if !isGrouped(whole, separator) {
			return "", false
		}
		whole = strings.ReplaceAll(whole, separator, "")
	}
	if !isDigits(fraction) || whole == "" && fraction == "" {
		return "", false
	}
	if fraction != "" {
		return sign + whole + "." + fraction + exponent, true
	}
	return sign + whole + exponent, true
}

// cutSign takes off a currency sign, and a minus in any of its forms: -1, −1, 1- and (1).
func cutSign(text string) (sign, rest string) {
	if text == "" || isDigits(text[:1]) && isDigits(text[len(text)-1:]) && isASCII(text) {
		return "", text
	}
	trim := func(text string) string { return strings.Trim(text, currencySigns+" \u00a0") }
	text = trim(strings.Replace(width.Fold.String(text), "−", "-", 1))
	switch last := len(text) - 1; {
	case last < 1:
		return "", text
	case text[0] == '+':
		return "", trim(text[1:])
	case text[0] == '-':
		return "-", trim(text[1:])
	case text[last] == '-':
		return "-", trim(text[:last])
	case text[0] == '(' && text[last] == ')':
		return "-", trim(text[1:last])
	default:
		return "", text
	}
}

func isDigits(text string) bool {
	_, count := leadingDigits(0, text)
	return count == len(text)
}

func isASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r > 0x7f })
}

func (p *parser) parseNumber(n *node, v *batch.Vector, text string) error {
	mark := p.source.in.options.DecimalMark
	if plain := readPlainWith(text, ','); (mark == DecimalComma || mark == 0 && p.semicolons && !plain.mayBeGrouped()) && plain.appendTo(v) {
		return nil
	}
	if !strings.Contains(text, ",") && p.isPlain(text) && v.Parse(text) == nil {
		return nil
	}
	value := readNumber(text)
	switch {
	case value.marks == 0:
		return v.Parse(text) // it may be NaN; if not, Parse says what it expected
	case mark != 0:
		if value.marks&mark == 0 {
			return invalid(v, text, "it does not agree with --decimal-mark")
		}
	case value.isAmbiguous():
		habits, err := p.habits()
		if err != nil {
			return err
		}
		if mark = habits.decimalMark(n.path, text, p.semicolons); mark == 0 {
			return value.ambiguity(text)
		}
	case value.marks == DecimalComma && !p.semicolons:
		return invalid(v, text, "if the comma is this file's decimal mark, pass --decimal-mark comma")
	default:
		mark = value.marks
	}
	return appendNumber(v, value.with(mark))
}

// appendNumber is Vector.Parse that takes 12.0 and 1e3 for the whole numbers they are.
func appendNumber(v *batch.Vector, text string) error {
	if appendPlain(v, text) {
		return nil
	}
	if v.Type.Kind.IsInteger() && strings.ContainsAny(text, ".eE") {
		if d, err := batch.ParseDecimal(text); err == nil {
			if whole, fraction, _ := strings.Cut(d.String(), "."); strings.Trim(fraction, "0") == "" {
				text = whole
			}
		}
	}
	return v.Parse(text)
}
