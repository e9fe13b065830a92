package input

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/skep-lake/skep/catalog/schema"
)

// kinds is a set of the sorts of value that a column has shown.
type kinds uint16

const (
	truths kinds = 1 << iota // true and false
	yeses
	noes
	numbers
	nonFinites
	amounts // numbers with a currency or with spaces, which are kept as text
	dates
	timestamps
	texts
	arrays
	objects

	moments = dates | timestamps
)

// maxOddValues is how many texts a column shows before it is plainly one of text.
const maxOddValues = 10

// guess gathers the values of a column, or of a part of one, to infer its type.
type guess struct {
	name, path string
	options    *Options
	sourceState

	declared        *schema.Type
	kinds           kinds
	digits          digits
	isMarkedMissing bool    // it has NA, which is text until the user says otherwise
	odd             example // the first text
	oddValues       int
	oddBefore       int // those that it was forked with
	advice          string

	element *guess
	fields  []*guess
	byName  map[string]*guess
	keys    keyOrder[*guess]
}

// sourceState is the part of a guess that holds for one source only.
type sourceState struct {
	semicolons       bool
	habit            habit
	doubt            example // the first ambiguous value
	ifPoint, ifComma digits  // of the ambiguous numbers
}

type example struct{ text, place string }

// spot is where a value stands. Finding its line takes time, so that is put off.
type spot struct {
	excerpt *excerpt
	offset  int
}

func (e *example) keepFirst(text string, at spot) {
	if e.text == "" {
		*e = example{strings.Clone(text), at.excerpt.place(at.offset)}
	}
}

// yieldsTo reports whether a later doubt is the better one to name. A comma is in doubt in more files than a point is.
func (e example) yieldsTo(text string) bool {
	return e.text == "" || strings.Contains(text, ",") && !strings.Contains(e.text, ",")
}

func newTableGuess(options *Options) *guess { return &guess{options: options} }

func (g *guess) newChild(name string) *guess {
	return &guess{name: name, path: g.path + "." + fold(name), options: g.options}
}

// field returns the guess for a name, in whatever case it is written.
func (g *guess) field(name string) *guess {
	if f := g.byName[name]; f != nil {
		return f
	}
	if g.byName == nil {
		g.byName = map[string]*guess{}
	}
	name = strings.Clone(name)
	key := strings.ToLower(ColumnName(name))
	if g.byName[key] == nil {
		g.byName[key] = g.newChild(ColumnName(name))
		g.fields = append(g.fields, g.byName[key])
	}
	g.byName[name] = g.byName[key]
	return g.byName[key]
}

// all yields the guess and all below it.
func (g *guess) all(yield func(*guess) bool) { g.walk(yield) }

func (g *guess) walk(yield func(*guess) bool) bool {
	if !yield(g) || g.element != nil && !g.element.walk(yield) {
		return false
	}
	for _, f := range g.fields {
		if !f.walk(yield) {
			return false
		}
	}
	return true
}

// isSettled reports whether no further value could matter.
func (g *guess) isSettled() bool { return g.oddValues > maxOddValues }

func (g *guess) isNumeric() bool { return g.kinds&numbers != 0 && g.kinds&moments == 0 }

func (g *guess) observeOdd(text string, at spot) {
	g.kinds |= texts
	g.oddValues++
	g.odd.keepFirst(text, at)
}

// observeText takes a value of CSV, which may spell anything.
func (g *guess) observeText(text string, at spot) {
	if g.isSettled() || g.observePlain(text) {
		return
	}
	switch text = strings.TrimSpace(text); {
	case isNullWord(text):
	case isMissingWord(text):
		g.isMarkedMissing = true
		g.odd.keepFirst(text, at)
	case strings.EqualFold(text, "true"), strings.EqualFold(text, "false"):
		g.kinds |= truths
	case strings.EqualFold(text, "yes"):
		g.kinds |= yeses
	case strings.EqualFold(text, "no"):
		g.kinds |= noes
	case g.observeMoment(text, at), g.observeNumber(text, at):
	case isNonFinite(text):
		g.kinds |= nonFinites
	default:
		g.observeOdd(text, at)
	}
}

// observePlain is a short cut for short numbers that can be read in one way only, and for ISO dates and times.
func (g *guess) observePlain(text string) bool {
	if n := readPlain(text); n.whole > 0 {
		return g.observePlainNumber(n)
	}
	return g.observePlainMoment(text) || g.observePlainComma(readPlainWith(text, ','))
}

func (g *guess) observePlainComma(n plainNumber) bool {
	if n.whole == 0 || n.whole+n.scale > exactDigits || n.hasLeadingZero() || n.mayBeGrouped() || g.options.DecimalMark == DecimalPoint {
		return false
	}
	if g.observeRun(numberRun{whole: n.whole, scale: n.scale}); g.options.DecimalMark == 0 {
		g.habit.marks |= DecimalComma
	}
	return true
}

func (g *guess) observePlainNumber(n plainNumber) bool {
	if n.whole+n.scale > exactDigits || n.hasLeadingZero() || n.scale > 0 && g.options.DecimalMark == DecimalComma || g.semicolons && n.mayBeGrouped() {
		return false
	}
	g.observeRun(numberRun{}.with(n))
	return true
}

// numberRun sums up plain numbers that are in no doubt.
type numberRun struct {
	whole, scale int
	showsPoint   bool // to be the decimal mark
}

func (r numberRun) with(n plainNumber) numberRun {
	return numberRun{max(r.whole, n.whole), max(r.scale, n.scale), r.showsPoint || n.scale > 0 && !n.mayBeGrouped()}
}

func (g *guess) observeRun(r numberRun) {
	g.kinds |= numbers
	g.digits.merge(digits{whole: r.whole, scale: r.scale, hasFraction: r.scale > 0})
	if r.showsPoint {
		g.habit.marks |= DecimalPoint
	}
}

func (g *guess) observePlainMoment(text string) bool {
	if g.isNumeric() {
		return false
	}
	if _, ok := plainDate(text); ok {
		g.kinds |= dates
	} else if _, ok := plainTimestamp(text); ok {
		g.kinds |= timestamps
	} else {
		return false
	}
	return true
}

func hasLeadingZero(unsigned string) bool {
	return len(unsigned) > 1 && unsigned[0] == '0' && isDigits(unsigned[1:2])
}

func isNonFinite(text string) bool {
	if len(text) > len("-Infinity") {
		return false
	}
	f, err := strconv.ParseFloat(text, 64)
	return err == nil && (math.IsNaN(f) || math.IsInf(f, 0))
}

func (g *guess) observeMoment(text string, at spot) bool {
	if g.isNumeric() {
		return false // it would be STRING either way, and the layouts are slow to try
	}
	m := readMoment(text)
	if order := g.options.DateOrder; !m.isDate() || m.clock%time.Microsecond != 0 {
		return false
	} else if order == 0 && m.isAmbiguous() {
		g.doubt.keepFirst(text, at)
	} else if m.orders != eitherOrder {
		g.habit.orders |= m.orders
	}
	if m.hasClock {
		g.kinds |= timestamps
	} else {
		g.kinds |= dates
	}
	return true
}

func (g *guess) observeNumber(text string, at spot) bool {
	n, mark := readNumber(text), g.options.DecimalMark
	if mark != 0 {
		n.marks &= mark
	}
	// Codes, telephone numbers and addresses only look like numbers.
	const addressDots = 3
	if n.marks == 0 || hasLeadingZero(strings.TrimPrefix(n.with(n.marks), "-")) || text[0] == '+' && isDigits(text[1:]) ||
		strings.Count(text, ".") == addressDots && !strings.Contains(text, ",") {
		return false
	}
	if strings.ContainsAny(text, " "+currencySigns) {
		g.kinds |= amounts
		g.odd.keepFirst(text, at)
	} else {
		g.kinds |= numbers
	}
	if n.isAmbiguous() {
		if g.doubt.yieldsTo(text) {
			g.doubt = example{}
		}
		g.doubt.keepFirst(text, at)
		g.ifPoint.merge(measure(n.point))
		g.ifComma.merge(measure(n.comma))
		return true
	}
	if mark == 0 && n.marks != DecimalPoint|DecimalComma {
		g.habit.marks |= n.marks
	}
	g.digits.merge(measure(n.with(n.marks)))
	return true
}

// exactDigits is how many decimal digits always survive in a DOUBLE.
const exactDigits = 15

// digits is what it takes to hold some numbers.
type digits struct {
	whole, scale int
	hasFraction  bool // one is written with a point or an exponent
	beyondBigInt bool
	beyondDouble bool
}

func (d *digits) merge(other digits) {
	d.whole, d.scale = max(d.whole, other.whole), max(d.scale, other.scale)
	d.hasFraction = d.hasFraction || other.hasFraction
	d.beyondBigInt = d.beyondBigInt || other.beyondBigInt
	d.beyondDouble = d.beyondDouble || other.beyondDouble
}

// measure takes a number as JSON spells it.
func measure(text string) digits {
	if n := readPlain(text); n.whole > 0 && n.whole+n.scale <= exactDigits {
		return digits{whole: n.whole, scale: n.scale, hasFraction: n.scale > 0}
	}
	mantissa, exponentText, hasExponent := strings.Cut(strings.ToLower(strings.TrimPrefix(text, "-")), "e")
	whole, fraction, hasPoint := strings.Cut(mantissa, ".")
	d := digits{whole: len(whole), scale: len(fraction), hasFraction: hasPoint || hasExponent}
	if hasExponent {
		exponent, _ := strconv.ParseInt(exponentText, 10, 16) // out of range, it is large all the same
		d.whole, d.scale = max(0, d.whole+int(exponent)), max(0, d.scale-int(exponent))
	}
	if len(mantissa) > exactDigits || hasExponent {
		_, err := strconv.ParseInt(text, 10, 64)
		d.beyondBigInt = err != nil
		f, _ := strconv.ParseFloat(text, 64) // out of range, it differs all the same
		shortest, _, _ := strings.Cut(strconv.FormatFloat(math.Abs(f), 'e', -1, 64), "e")
		d.beyondDouble = significant(shortest) != significant(mantissa)
	}
	return d
}

func significant(mantissa string) string {
	return strings.Trim(strings.Replace(mantissa, ".", "", 1), "0")
}

func (d digits) fit(hasNonFinite bool) schema.Type {
	isWhole := !d.hasFraction && !hasNonFinite
	switch {
	case isWhole && !d.beyondBigInt:
		return schema.Type{Kind: schema.BigInt}
	case !isWhole && !d.beyondDouble:
		return schema.Type{Kind: schema.Double}
	case !hasNonFinite && d.whole+d.scale <= schema.MaxDecimalPrecision:
		return schema.Type{Kind: schema.Decimal, Precision: schema.MaxDecimalPrecision, Scale: d.scale}
	default:
		return schema.Type{Kind: schema.String}
	}
}
