package input

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/skep-lake/skep/catalog/batch"
	"github.com/skep-lake/skep/catalog/schema"
)

const (
	delimiters = ",;\t|"
	// sampleRecords is how many records the delimiter and the header are judged by.
	sampleRecords = 100
)

// separatorHint is the first line by which Excel is told the delimiter.
var separatorHint = regexp.MustCompile(`^"?sep=([^"\r\n])"?[,;\t]*(\r\n|\r|\n)`)

// header is how a CSV file begins.
type header struct {
	*dialect
	names []string // empty for a column with no name
	width int      // up to the last column with a name
	place string
	line  string // as it is written, if it has several names
	start int    // of the header, after any title
	end   int    // of the header, where the rows start

	// quotesAll says that the header and the first row have every field in quotes, which then mean nothing.
	quotesAll bool
	isQuoted  bool // the header alone has
	// checkNames is findValue, worked out once for all blocks.
	checkNames func() error

	known    int // names that are columns of the table
	records  int // in the sample, from the header on
	agreeing int // records of the sample with as many fields as the header
}

// sampleRecord is a record that is not blank.
type sampleRecord struct {
	cells      []string
	start, end int
	isQuoted   bool // every cell is
	filled     int  // cells that are not empty
	width      int  // up to the last of those
}

// findHeader works out the dialect and the header from the start of a file. Unless the text is
// final, it gives errPartial if it wants to see more.
func findHeader(e excerpt, columns schema.Schema, final bool) (*header, error) {
	options := &e.source.in.options
	candidates, from := delimiters, 0
	if hint := separatorHint.FindStringSubmatch(e.text); hint != nil {
		candidates, from = hint[1], len(hint[0])
	}
	if options.Delimiter != 0 {
		candidates = string([]byte{options.Delimiter})
	}
	if options.HeaderLine > 0 {
		from = lineStart(e.text, options.HeaderLine)
	}
	var found []*header
	for _, delimiter := range []byte(candidates) {
		d := newDialect(delimiter, !options.NoQuotes, true)
		if h := d.chooseHeader(d.sample(e.text, from, final), options.HeaderLine == 0); h != nil {
			h.known = h.countKnown(newMatcher(columns, options))
			found = append(found, h)
		}
	}
	if len(found) == 0 {
		_, at, err := newDialect(candidates[0], !options.NoQuotes, true).record(nil, e.text, from, final)
		if err != nil && !errors.Is(err, errPartial) {
			return nil, e.errorAt(at, err)
		}
		return nil, partialUnless(final, errors.New("it is empty: there is not even a header"))
	}
	slices.SortStableFunc(found, compareHeaders)
	h := found[0]
	h.place, h.checkNames = e.place(h.start), sync.OnceValue(func() error { return h.findValue(options) })
	if !utf8.ValidString(e.text[:h.end]) {
		return nil, e.encodingError()
	}
	if !final && len(e.text) < blockSize && !h.isCertain(options) {
		return nil, errPartial
	}
	if len(found) > 1 && len(h.names) > 1 && compareHeaders(h, found[1]) == 0 {
		return nil, e.errorAt(h.start, fmt.Errorf("the delimiter may be %q or %q; pass --delimiter", h.delimiter, found[1].delimiter))
	}
	if title := strings.TrimSpace(e.text[from:h.start]); title != "" {
		e.source.in.note(fmt.Sprintf("%s: taking this line as the header, and %.40q as a title (see --header-line)", h.place, title))
	}
	return h, h.finish(e.text, options, columns)
}

func lineStart(text string, line int) int {
	lines, at := newDialect(',', false, false), 0
	for ; line > 1 && at < len(text); line-- {
		_, at, _ = lines.record(nil, text, at, true) // without quotes nothing can be wrong
	}
	return at
}

func (d *dialect) sample(text string, at int, final bool) (records []sampleRecord) {
	var fields []batch.Span
	for len(records) < sampleRecords && at < len(text) {
		r := sampleRecord{start: at}
		var err error
		if fields, at, err = d.record(fields[:0], text, at, final); err != nil {
			break
		}
		r.cells, r.end = d.cells(text, fields[:min(len(fields), maxColumns+1)]), at
		r.isQuoted = d.quotes && !slices.ContainsFunc(fields, func(f batch.Span) bool { return f.Start == f.End || text[f.Start] != '"' })
		for i, cell := range r.cells {
			if cell != "" {
				r.filled, r.width = r.filled+1, i+1
			}
		}
		if r.filled > 0 {
			records = append(records, r)
		}
	}
	return records
}

func (d *dialect) chooseHeader(records []sampleRecord, skipTitles bool) *header {
	if len(records) == 0 {
		return nil
	}
	counts, usual := map[int]int{}, 0
	for _, r := range records {
		counts[r.width]++
		if cmp.Or(counts[r.width]-counts[usual], r.width-usual) > 0 {
			usual = r.width
		}
	}
	if first := slices.IndexFunc(records, func(r sampleRecord) bool { return !r.isTitle(usual) }); skipTitles && first > 0 {
		records = records[first:]
	}
	r := records[0]
	h := &header{dialect: d, names: r.cells, width: r.width, start: r.start, end: r.end, records: len(records)}
	h.isQuoted, h.quotesAll = r.isQuoted, r.isQuoted && (len(records) == 1 || records[1].isQuoted)
	for _, other := range records {
		if len(other.cells) >= r.width && other.width <= len(r.cells) {
			h.agreeing++
		}
	}
	return h
}

// isTitle reports whether a record is too thin to head rows of the usual width.
func (r sampleRecord) isTitle(usual int) bool {
	if r.filled == 1 {
		return usual > 1 && r.width < usual
	}
	return r.width < usual && (2*r.width < usual || strings.HasPrefix(r.cells[0], "#"))
}

func (h *header) countKnown(columns *matcher) (known int) {
	for _, name := range h.names {
		if name != "" && columns.findLoosely(name) >= 0 {
			known++
		}
	}
	return known
}

// compareHeaders puts first the delimiter that finds the table's columns, or makes the most of a table of the sample.
func compareHeaders(a, b *header) int {
	return cmp.Or(b.known-a.known, min(len(b.names), 2)-min(len(a.names), 2), b.agreeing-a.agreeing, len(b.names)-len(a.names))
}

// isCertain reports whether more lines could not show the header to be a title, nor a first row change what quotes mean.
func (h *header) isCertain(options *Options) bool {
	if h.quotesAll && h.records == 1 && options.HeaderLine != NoHeader {
		return false
	}
	return options.HeaderLine != 0 || h.known > 0 || h.width > 1 && h.agreeing > 1
}

func (h *header) finish(text string, options *Options, columns schema.Schema) error {
	if len(h.names) > maxColumns {
		return &placedError{h.place, fmt.Errorf("there are more than %d columns", maxColumns)}
	}
	line, delimiter := text[h.start:h.end], string([]byte{h.delimiter})
	h.padded = h.width > 1 && strings.Count(line, delimiter+" ") >= h.width-1
	if options.HeaderLine == NoHeader {
		if columns == nil {
			return errors.New("a file with no header needs --schema")
		}
		h.names, h.width, h.end = columns.Names(), len(columns), h.start
		h.quotesAll = h.isQuoted
	} else if h.width > 1 {
		h.line = strings.Clone(strings.TrimRight(line, "\r\n"))
	}
	return nil
}

// isRepeatedBy reports whether a record is the header again, as in files joined by cat.
func (h *header) isRepeatedBy(record string) bool {
	rest, found := strings.CutPrefix(strings.TrimPrefix(record, "\ufeff"), h.line)
	return found && h.line != "" && strings.Trim(rest, "\r\n") == ""
}

var yearPattern = regexp.MustCompile(`^(19|20)\d\d$`)

// findValue refuses a header that looks like a row, which would be lost.
func (h *header) findValue(options *Options) error {
	for _, name := range h.names {
		_, isNumber := respell(name, DecimalPoint)
		if (isNumber && !yearPattern.MatchString(name) || readMoment(name).isDate()) && options.HeaderLine == 0 {
			return &placedError{h.place, fmt.Errorf(
				"%q looks like a value, not a column name; say where the header is with --header-line N, or pass --no-header and --schema", name)}
		}
	}
	return nil
}
