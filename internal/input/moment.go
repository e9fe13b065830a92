package input

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/skep-lake/skep/catalog/batch"
	"github.com/skep-lake/skep/catalog/schema"
)

const (
	eitherOrder = DayFirst | MonthFirst
	// maxMomentSize is more than any spelling of a timestamp takes.
	maxMomentSize = 64
)

var (
	dateLayouts = []string{
		"2006-1-2", "2006/1/2", "2006.1.2", "2006年1月2日", "2 Jan 2006", "2 January 2006", "2-Jan-2006", "2/Jan/2006",
		"Jan 2, 2006", "January 2, 2006", "Jan 2 2006", "January 2 2006", "Mon, 2 Jan 2006", "Monday, January 2, 2006",
	}
	clockLayouts = []string{"15:04:05", "15:04", "3:04:05 PM", "3:04 PM", "3:04:05PM", "3:04PM"}
	zoneLayouts  = []string{"-07:00", "-0700", "-07"}
)

// moment is a text read as a date, a time of day, or both.
type moment struct {
	orders               DateOrder // with which it has a date
	dayFirst, monthFirst int64     // days since 1970
	hasClock             bool
	clock                time.Duration
	zone                 *time.Location
}

func (m moment) isDate() bool { return m.orders != 0 }

func (m moment) isAmbiguous() bool { return m.orders == eitherOrder && m.dayFirst != m.monthFirst }

func (m moment) ambiguity(text string) error {
	const layout = "2 January 2006"
	return fmt.Errorf("%q may be %s or %s; pass --date-order dmy or mdy", text, midnight(m.dayFirst).Format(layout), midnight(m.monthFirst).Format(layout))
}

func midnight(days int64) time.Time { return time.Unix(days*secondsPerDay, 0).UTC() }

func (m moment) days(order DateOrder) int64 {
	if order == MonthFirst {
		return m.monthFirst
	}
	return m.dayFirst
}

func (m moment) with(order DateOrder) time.Time {
	day := midnight(m.days(order))
	return time.Date(day.Year(), day.Month(), day.Day(), 0, 0, 0, 0, m.zone).Add(m.clock)
}

// readMoment returns the zero moment if text is none.
func readMoment(text string) moment {
	m := moment{zone: time.UTC}
	if len(text) > maxMomentSize {
		return moment{}
	}
	if colon := strings.IndexByte(text, ':'); colon >= 0 {
		date := strings.TrimRight(text[:colon], "0123456789")
		if !m.readClock(strings.ToUpper(text[len(date):])) {
			return moment{}
		}
		if text = strings.TrimRight(date, "T ,"); text == "" {
			return m
		}
	}
	if m.readDate(text); !m.isDate() {
		return moment{}
	}
	return m
}

func (m *moment) readDate(text string) {
	if days, ok := plainDate(text); ok {
		m.setDate(days)
	} else if first, second, year, ok := cutNumericDate(text); ok {
		if m.dayFirst, ok = daysOf(year, second, first); ok {
			m.orders |= DayFirst
		}
		if m.monthFirst, ok = daysOf(year, first, second); ok {
			m.orders |= MonthFirst
		}
	} else if hasYear(text) {
		if day, ok := parseAny(dateLayouts, text); ok {
			m.setDate(day.Unix() / secondsPerDay)
		}
	}
}

// hasYear spares most words and numbers the layouts, which are slow to fail.
func hasYear(text string) bool {
	const year = len("yyyy")
	return len(text) >= len("yyyy-m-d") && (isDigits(text[:year]) || isDigits(text[len(text)-year:]))
}

// cutNumericDate returns the parts of a date such as 3/4/2027, 03.04.2027 or 03-04-2027.
func cutNumericDate(text string) (first, second, year uint, ok bool) {
	var parts [2]int64
	for i := range parts {
		var count int
		parts[i], count = leadingDigits(0, text)
		if count == 0 || count > 2 || count == len(text) || text[count] != '/' && text[count] != '.' && text[count] != '-' {
			return 0, 0, 0, false
		}
		text = text[count+1:]
	}
	last, count := leadingDigits(0, text)
	return uint(parts[0]), uint(parts[1]), uint(last), count == len("yyyy") && count == len(text)
}

func (m *moment) setDate(days int64) { m.orders, m.dayFirst, m.monthFirst = eitherOrder, days, days }

func (m *moment) readClock(text string) bool {
	if at := strings.IndexAny(text, "+-"); at >= 0 {
		t, ok := parseAny(zoneLayouts, text[at:])
		if !ok {
			return false
		}
		_, offset := t.Zone()
		m.zone, text = time.FixedZone("", offset), text[:at]
	}
	for _, utc := range []string{" ", "Z", "UTC", "GMT", " "} {
		text = strings.TrimSuffix(text, utc)
	}
	t, ok := parseAny(clockLayouts, strings.Replace(text, "\u202f", " ", 1))
	m.hasClock, m.clock = ok, t.Sub(time.Date(0, time.January, 1, 0, 0, 0, 0, time.UTC))
	return ok
}

func parseAny(layouts []string, text string) (time.Time, bool) {
	for _, layout := range layouts {
		if t, err := time.Parse(layout, text); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}

func (p *parser) parseMoment(n *node, v *batch.Vector, text string) error {
	if isISO := len(text) > 4 && text[4] == '-' && isDigits(text[:4]) || v.Type.Kind == schema.Time; isISO && v.Parse(text) == nil {
		return nil
	}
	m, order := readMoment(text), p.source.in.options.DateOrder
	switch {
	case v.Type.Kind == schema.Time:
		if m.isDate() || !m.hasClock || m.zone != time.UTC {
			return v.Parse(text)
		}
		return appendMoment(v, time.Unix(0, 0).UTC().Add(m.clock), text)
	case !m.isDate():
		return p.parseCount(v, text)
	case order != 0:
		if m.orders&order == 0 {
			return invalid(v, text, "it does not agree with --date-order")
		}
	case m.isAmbiguous():
		habits, err := p.habits()
		if err != nil {
			return err
		}
		if order = habits.dateOrder(n.path); order == 0 {
			return m.ambiguity(text)
		}
	default:
		order = m.orders
	}
	if v.Type.Kind == schema.Date && !m.hasClock {
		v.Ints = append(v.Ints, m.days(order))
		return nil
	}
	return appendMoment(v, m.with(order), text)
}

// parseCount reads a date or a timestamp that is written as a number.
func (p *parser) parseCount(v *batch.Vector, text string) error {
	count, err := batch.ParseDecimal(text)
	unit := p.source.in.options.EpochUnit
	if err != nil {
		return invalid(v, text, "expected a day of the calendar with a four-digit year, such as 2027-01-31")
	}
	if unit == 0 {
		if t, ok := parseAny([]string{"20060102"}, text); ok {
			return appendMoment(v, t, text)
		}
		return invalid(v, text, "if it counts from 1970, pass --epoch-unit s, ms, us or ns; a spreadsheet's serial number must be saved as a date")
	}
	digits, fraction, _ := strings.Cut(count.String(), ".")
	whole, err := strconv.ParseInt(digits, 10, 64)
	part, partErr := time.ParseDuration("0." + fraction + "0" + unit.String()[1:]) // 1ms has the suffix ms
	if err != nil || partErr != nil {
		return invalid(v, text, "it is out of range")
	}
	if digits[0] == '-' {
		part = -part
	}
	return appendMoment(v, sinceEpoch(whole, unit).Add(part), text)
}

func sinceEpoch(count int64, unit time.Duration) time.Time {
	perSecond := int64(time.Second / unit)
	return time.Unix(count/perSecond, count%perSecond*int64(unit)).UTC()
}

// appendMoment is Vector.AppendTime that refuses to cut anything off.
func appendMoment(v *batch.Vector, t time.Time, text string) error {
	step := int(time.Second)
	for range v.Type.Precision {
		step /= 10
	}
	if hour, minute, second := t.Clock(); v.Type.Kind == schema.Date && hour+minute+second+t.Nanosecond() != 0 {
		return invalid(v, text, "it has a time of day")
	} else if t.Nanosecond()%step != 0 {
		return invalid(v, text, fmt.Sprintf("it has more than %d digits after the second", v.Type.Precision))
	}
	if err := v.AppendTime(t); err != nil {
		return invalid(v, text, err.Error())
	}
	return nil
}
