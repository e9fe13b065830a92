package input

import (
	"time"

	"github.com/skep-lake/skep/catalog/batch"
	"github.com/skep-lake/skep/catalog/schema"
)

// These are short cuts past Vector.Parse for the spellings that fill most files. They leave
// whatever they are unsure of, and all errors, to Parse.

const (
	maxPlainDigits = 18 // as many as always fit an int64
	secondsPerDay  = 24 * 60 * 60
)

// integerDigits is how many digits always fit each kind of integer.
var integerDigits = [...]int{schema.TinyInt: 2, schema.SmallInt: 4, schema.Int: 9, schema.BigInt: maxPlainDigits}

var powersOfTen = [...]int64{1, 10, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18}

func appendPlain(v *batch.Vector, text string) bool {
	switch v.Type.Kind {
	case schema.Date:
		days, ok := plainDate(text)
		if ok {
			v.Ints = append(v.Ints, days)
		}
		return ok
	case schema.Timestamp:
		micros, ok := plainTimestamp(text)
		if ok = ok && micros%powersOfTen[max(0, schema.MaxTimePrecision-v.Type.Precision)] == 0; ok {
			v.Ints = append(v.Ints, micros)
		}
		return ok
	}
	return readPlain(text).appendTo(v)
}

// plainNumber is a number such as -12.5, of at most maxPlainDigits.
type plainNumber struct {
	digits       int64 // without the sign and the point
	whole, scale int   // how many are before and after the point
	isNegative   bool
}

// readPlain returns a number with no whole digits if text is no plain one.
func readPlain(text string) plainNumber { return readPlainWith(text, '.') }

func readPlainWith(text string, mark byte) (n plainNumber) {
	if text != "" && text[0] == '-' {
		text, n.isNegative = text[1:], true
	}
	n.digits, n.whole = leadingDigits(0, text)
	if rest := text[n.whole:]; rest != "" {
		if n.digits, n.scale = leadingDigits(n.digits, rest[1:]); rest[0] != mark || n.scale == 0 || n.scale != len(rest)-1 {
			return plainNumber{}
		}
	}
	if n.whole+n.scale > maxPlainDigits {
		return plainNumber{}
	}
	return n
}

func (n plainNumber) hasLeadingZero() bool {
	return n.whole > 1 && n.digits < powersOfTen[n.whole+n.scale-1]
}

// mayBeGrouped reports whether the point could as well part thousands, as in 12.345.
func (n plainNumber) mayBeGrouped() bool {
	return n.scale == 3 && n.whole <= 3 && n.digits >= 1000
}

func (n plainNumber) appendTo(v *batch.Vector) bool {
	switch form := formOf(&v.Type); {
	case !form.holds(n):
		return false
	case v.Type.Kind == schema.Double:
		v.Floats = append(v.Floats, n.float())
	default:
		v.Ints = append(v.Ints, n.unscaled(form.scale))
	}
	return true
}

func (n plainNumber) unscaled(scale int) int64 {
	if n.isNegative {
		n.digits = -n.digits
	}
	return n.digits * powersOfTen[scale-n.scale]
}

// float rounds once, as up to exactDigits are exact, and so are the powers of ten.
func (n plainNumber) float() float64 {
	f := float64(n.digits) / float64(powersOfTen[n.scale])
	if n.isNegative {
		return -f
	}
	return f
}

// numberForm is the most digits of a plain number, before and after the point and in all, that surely fit a type.
type numberForm struct{ whole, scale, total int }

func formOf(t *schema.Type) numberForm {
	switch {
	case t.Kind == schema.Double:
		return numberForm{exactDigits, exactDigits, exactDigits}
	case t.Kind.IsInteger():
		return numberForm{integerDigits[t.Kind], 0, maxPlainDigits}
	case t.Kind == schema.Decimal && t.Precision <= maxPlainDigits:
		return numberForm{t.Precision - t.Scale, t.Scale, maxPlainDigits}
	}
	return numberForm{}
}

func (f numberForm) holds(n plainNumber) bool {
	return n.whole > 0 && n.whole <= f.whole && n.scale <= f.scale && n.whole+n.scale <= f.total
}

// leadingDigits pushes the digits that text starts with onto n, and counts them.
func leadingDigits(n int64, text string) (int64, int) {
	for i := range len(text) {
		digit := text[i] - '0'
		if digit > 9 {
			return n, i
		}
		n = n*10 + int64(digit)
	}
	return n, len(text)
}

// twoDigits returns the number at an offset, or one above any part of a date or a time.
func twoDigits(text string, at int) uint {
	tens, ones := uint(text[at]-'0'), uint(text[at+1]-'0')
	if tens > 9 || ones > 9 {
		return 1e4
	}
	return 10*tens + ones
}

// monthStarts has, for each month from 1900 to 2199 and one more, its first day since 1970.
var monthStarts = func() (days [300*12 + 1]int32) {
	for i := range days {
		days[i] = int32(time.Date(firstPlainYear, time.Month(i+1), 1, 0, 0, 0, 0, time.UTC).Unix() / secondsPerDay)
	}
	return days
}()

const firstPlainYear, lastYear = 1900, 9999

// plainDate returns a yyyy-mm-dd date as days since 1970.
func plainDate(text string) (days int64, ok bool) {
	if len(text) != len(time.DateOnly) || text[4] != '-' || text[7] != '-' {
		return 0, false
	}
	return daysOf(100*twoDigits(text, 0)+twoDigits(text, 2), twoDigits(text, 5), twoDigits(text, 8))
}

// daysOf returns the days since 1970 of a day of the calendar.
func daysOf(year, month, day uint) (days int64, ok bool) {
	if month-1 >= 12 || day == 0 {
		return 0, false
	}
	at := 12*(year-firstPlainYear) + month - 1
	if year < firstPlainYear || at >= uint(len(monthStarts)-1) {
		t := time.Date(int(year), time.Month(month), int(day), 0, 0, 0, 0, time.UTC)
		return t.Unix() / secondsPerDay, year <= lastYear && t.Day() == int(day)
	}
	days = int64(monthStarts[at]) + int64(day) - 1
	return days, days < int64(monthStarts[at+1])
}

// plainTimestamp returns yyyy-mm-dd hh:mm:ss in microseconds since 1970. It may have a T, a fraction and a Z.
func plainTimestamp(text string) (micros int64, ok bool) {
	const date, clock = len(time.DateOnly), len(time.DateTime)
	if len(text) < clock || text[date] != ' ' && text[date] != 'T' || text[13] != ':' || text[16] != ':' {
		return 0, false
	}
	days, ok := plainDate(text[:date])
	hour, minute, second := twoDigits(text, 11), twoDigits(text, 14), twoDigits(text, 17)
	if !ok || hour > 23 || minute > 59 || second > 59 {
		return 0, false
	}
	rest := text[clock:]
	if rest != "" && rest[0] == '.' {
		fraction, count := leadingDigits(0, rest[1:])
		if count == 0 || count > schema.MaxTimePrecision {
			return 0, false
		}
		micros, rest = fraction*powersOfTen[schema.MaxTimePrecision-count], rest[1+count:]
	}
	return micros + 1e6*(days*secondsPerDay+int64(3600*hour+60*minute+second)), rest == "" || rest == "Z"
}
