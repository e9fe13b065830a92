package input

import (
	"io"
	"time"

	"golang.org/x/text/encoding"
)

// Format is a kind of input.
type Format uint8

// The formats. The zero value has each file judged by its name and its first bytes.
const (
	CSV  Format = iota + 1 // with any delimiter
	JSON                   // objects, one after another or in an array
	Parquet
	Debezium // change events in JSON
)

// DateOrder says how to read 03/04/2027. It is a set, since a column may give evidence of both.
type DateOrder uint8

// The orders.
const (
	DayFirst DateOrder = 1 << iota
	MonthFirst
)

// DecimalMark says how to read 1,234. It is a set, like DateOrder.
type DecimalMark uint8

// The marks.
const (
	DecimalPoint DecimalMark = 1 << iota
	DecimalComma
)

// TotalRow says what to do with a last row that starts with "Total".
type TotalRow uint8

// The choices.
const (
	KeepTotal TotalRow = iota + 1
	SkipTotal
)

// Formulas says what to do with a CSV value such as '=1+1, which is how skep read prints =1+1.
type Formulas uint8

// The choices.
const (
	KeepFormulas Formulas = iota + 1
	UnescapeFormulas
)

// DecimalMode is Debezium's decimal.handling.mode.
type DecimalMode uint8

// The modes that put a decimal in a string.
const (
	PreciseDecimals DecimalMode = iota + 1
	StringDecimals
)

// NoHeader is the HeaderLine of a CSV file that has the table's columns in order and does not name them.
const NoHeader = -1

// Options settle what a file leaves open. With the zero value, whatever is ambiguous is an error
// that names the flag of `skep write` for the option.
type Options struct {
	Format Format
	// Encoding is that of text with no byte order mark. The default is UTF-8.
	Encoding encoding.Encoding
	// SkipColumns are columns of the input to leave out.
	SkipColumns []string

	Delimiter  byte
	HeaderLine int  // from 1, or NoHeader
	NoQuotes   bool // a double quote is an ordinary character
	// Nulls are words that mean null where CSV has them unquoted.
	Nulls    []string
	TotalRow TotalRow
	Formulas Formulas

	DateOrder   DateOrder
	DecimalMark DecimalMark
	// EpochUnit is what a number counts where a timestamp is expected.
	EpochUnit   time.Duration
	DecimalMode DecimalMode

	// Stdin is the file "-".
	Stdin io.Reader
	// Note is told what the user should know and that is no error. It may be nil.
	Note func(message string)
	// Progress is called after each batch, and once more at the end of a pass. It may be nil.
	Progress func(Progress)
}

// Progress is how far a pass over the input has come.
type Progress struct {
	Rows  int64
	Bytes int64
	Total int64 // bytes, or 0 if a pipe is read
	Done  bool
}
