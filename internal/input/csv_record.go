package input

import (
	"errors"
	"math/bits"
	"strings"

	"github.com/skep-lake/skep/catalog/batch"
)

var (
	errPartial    = errors.New("the record goes on")
	errOpenQuote  = errors.New("a quote is never closed; if quotes are ordinary text in this file, pass --no-quotes")
	errAfterQuote = errors.New(`text follows a closing quote; write a quote within quotes as "", or pass --no-quotes`)
)

// dialect splits CSV records as RFC 4180 has them. encoding/csv cannot serve: it neither tells a
// null from "", nor keeps a CRLF within quotes, and a table must survive a trip through CSV.
type dialect struct {
	delimiter byte
	quotes    bool
	padded    bool // spaces follow each delimiter
	ends      [256]bool
}

func newDialect(delimiter byte, quotes, padded bool) *dialect {
	d := &dialect{delimiter: delimiter, quotes: quotes, padded: padded}
	d.ends[delimiter], d.ends['\n'], d.ends['\r'] = true, true, true
	return d
}

// record appends the fields, quotes and all, of the record that starts at an offset, and returns
// the offset of the next record or of the error. Unless text is final, more of it may be to come.
func (d *dialect) record(fields []batch.Span, text string, at int, final bool) ([]batch.Span, int, error) {
	if !d.padded {
		var isWhole bool
		if fields, at, isWhole = d.plainFields(fields, text, at); isWhole {
			return fields, at, nil
		}
	}
	for {
		if d.padded {
			at = d.skipSpaces(text, at)
		}
		start, end := at, at
		if at < len(text) && text[at] == '"' && d.quotes {
			if end = closingQuote(text, at); end < 0 {
				return fields, at, partialUnless(final, errOpenQuote)
			}
			if at = d.skipSpaces(text, end); at < len(text) && !d.ends[text[at]] {
				return fields, at, errAfterQuote
			}
		} else {
			for end < len(text) && !d.ends[text[end]] {
				end++
			}
			at = end
		}
		fields = append(fields, batch.Span{Start: uint32(start), End: uint32(end)})
		switch rest := text[at:]; {
		case rest != "" && rest[0] == d.delimiter:
			at++
		case rest == "" || rest == "\r":
			return fields, len(text), partialUnless(final, nil)
		case strings.HasPrefix(rest, "\r\n"):
			return fields, at + 2, nil
		default:
			return fields, at + 1, nil
		}
	}
}

// plainFields is a short cut through the fields of a record up to the first that has quotes. It returns
// where the next field starts or, if it has come to the record's end, the next record.
func (d *dialect) plainFields(fields []batch.Span, text string, at int) (_ []batch.Span, next int, isWhole bool) {
	delimiter := d.delimiter
	// The text must go on past the chunk, for a look at the byte after each end.
	for chunk := at; chunk+chunkSize < len(text) && text[at] != '"'; chunk += chunkSize {
		for ends := findEnds(text[chunk:chunk+chunkSize], delimiter); ends != 0 && text[at] != '"'; ends &= ends - 1 {
			end := chunk + bits.TrailingZeros64(ends)
			field := batch.Span{Start: uint32(at), End: uint32(end)}
			switch c := text[end]; {
			case c == delimiter:
				fields, at = append(fields, field), end+1
			case c == '\r' && text[end+1] == '\n':
				return append(fields, field), end + 2, true
			case c == '\n' || c == '\r':
				return append(fields, field), end + 1, true
			}
		}
	}
	return fields, at, false
}

func partialUnless(final bool, err error) error {
	if final {
		return err
	}
	return errPartial
}

func (d *dialect) skipSpaces(text string, at int) int {
	for at < len(text) && text[at] == ' ' && d.delimiter != ' ' {
		at++
	}
	return at
}

// closingQuote returns the offset past the quote that closes the one at open, or -1.
func closingQuote(text string, open int) int {
	for at := open + 1; ; at++ {
		next := strings.IndexByte(text[at:], '"')
		if next < 0 {
			return -1
		}
		if at += next + 1; at == len(text) || text[at] != '"' {
			return at
		}
	}
}

// value returns what a field says.
func (d *dialect) value(text string, field batch.Span) (value string, quoted bool) {
	value = text[field.Start:field.End]
	if value == "" || value[0] != '"' || !d.quotes {
		return value, false
	}
	return strings.ReplaceAll(value[1:len(value)-1], `""`, `"`), true
}

// bare returns a field without the quotes around it, and with any in it still doubled.
func (d *dialect) bare(text string, field batch.Span) string {
	if field.Start < field.End && text[field.Start] == '"' && d.quotes {
		return text[field.Start+1 : field.End-1]
	}
	return text[field.Start:field.End]
}

// cells returns the values of a record without the spaces around them.
func (d *dialect) cells(text string, fields []batch.Span) []string {
	cells := make([]string, len(fields))
	for i, field := range fields {
		value, _ := d.value(text, field)
		cells[i] = strings.TrimSpace(value)
	}
	return cells
}

func isBlank(text string, fields []batch.Span) bool {
	for _, field := range fields {
		if strings.TrimSpace(text[field.Start:field.End]) != "" {
			return false
		}
	}
	return true
}
