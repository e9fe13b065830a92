package main

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"golang.org/x/text/encoding/htmlindex"

	"github.com/skep-lake/skep/catalog/schema"
	"github.com/skep-lake/skep/internal/input"
)

// inputSource holds the flags that say how to read the input of a command.
type inputSource struct {
	options  input.Options
	noHeader bool
}

func inputFlags(cmd *cobra.Command) *inputSource {
	s := &inputSource{}
	o, flags := &s.options, cmd.Flags()
	flags.Func("format", "`FORMAT` of the input: csv, tsv, jsonl, json, parquet or debezium-json (default: by each file's name and content)", s.setFormat)
	flags.StringSliceVar(&o.SkipColumns, "skip-columns", nil, "`COLUMNS` of the input to leave out")
	flags.Func("encoding", "`CHARSET` of text with no byte order mark, such as windows-1252 or gbk (default utf-8)", func(name string) (err error) {
		if o.Encoding, err = htmlindex.Get(name); err != nil {
			return errors.New("expected the name of a character set")
		}
		if canonical, _ := htmlindex.Name(o.Encoding); canonical == "utf-8" {
			o.Encoding = nil // its decoder would replace bad bytes unasked
		}
		return nil
	})
	flags.Func("delimiter", "`CHAR` between the fields of CSV (default: a comma, semicolon, tab or bar, as the file shows)", s.setDelimiter)
	flags.IntVar(&o.HeaderLine, "header-line", 0, "`LINE` of CSV that names the columns (default: the first below any title)")
	flags.BoolVar(&s.noHeader, "no-header", false, "CSV has the table's columns in order, and no header")
	flags.BoolVar(&o.NoQuotes, "no-quotes", false, "double quotes in CSV are ordinary text")
	flags.StringSliceVar(&o.Nulls, "null", nil, "`WORDS` that mean null in CSV, such as NA")
	flags.Func("total-row", "`keep|skip` a last row that starts with Total",
		oneOf(&o.TotalRow, map[string]input.TotalRow{"keep": input.KeepTotal, "skip": input.SkipTotal}))
	flags.Func("formulas", "`unescape|keep` text in CSV such as '=1+1, which is how skep read prints =1+1",
		oneOf(&o.Formulas, map[string]input.Formulas{"unescape": input.UnescapeFormulas, "keep": input.KeepFormulas}))
	flags.Func("date-order", "`dmy|mdy`: how to read 03/04/2027",
		oneOf(&o.DateOrder, map[string]input.DateOrder{"dmy": input.DayFirst, "mdy": input.MonthFirst}))
	flags.Func("decimal-mark", "`point|comma`: how to read 1,234",
		oneOf(&o.DecimalMark, map[string]input.DecimalMark{"point": input.DecimalPoint, "comma": input.DecimalComma}))
	flags.Func("epoch-unit", "`s|ms|us|ns`: what a number counts where a timestamp is expected",
		oneOf(&o.EpochUnit, map[string]time.Duration{"s": time.Second, "ms": time.Millisecond, "us": time.Microsecond, "ns": time.Nanosecond}))
	flags.Func("decimal-mode", "`precise|string`: Debezium's decimal.handling.mode, for events with no schema",
		oneOf(&o.DecimalMode, map[string]input.DecimalMode{"precise": input.PreciseDecimals, "string": input.StringDecimals}))
	return s
}

// oneOf returns the setter of a flag that takes one of a few words.
func oneOf[T any](field *T, words map[string]T) func(string) error {
	return func(word string) error {
		value, known := words[strings.ToLower(word)]
		if !known {
			return fmt.Errorf("expected one of %s", strings.Join(slices.Sorted(maps.Keys(words)), ", "))
		}
		*field = value
		return nil
	}
}

func (s *inputSource) setFormat(name string) error {
	if strings.EqualFold(name, "tsv") {
		s.options.Delimiter = '\t'
	}
	return oneOf(&s.options.Format, map[string]input.Format{
		"csv": input.CSV, "tsv": input.CSV, "json": input.JSON, "jsonl": input.JSON, "parquet": input.Parquet, "debezium-json": input.Debezium,
	})(name)
}

func (s *inputSource) setDelimiter(text string) error {
	if text == `\t` || text == "tab" {
		text = "\t"
	}
	if len(text) != 1 || strings.ContainsAny(text, "\"\r\n") {
		return errors.New("expected one ASCII character, or tab")
	}
	s.options.Delimiter = text[0]
	return nil
}

// open finds the files, which may be globs. None, or "-", is standard input.
func (s *inputSource) open(cmd *cobra.Command, files []string) (*input.Input, error) {
	options := s.options
	if options.HeaderLine < 0 || options.HeaderLine > 0 && s.noHeader {
		return nil, usageError{errors.New("--header-line counts from 1, and does not go with --no-header")}
	}
	if s.noHeader {
		options.HeaderLine = input.NoHeader
	}
	options.Stdin = cmd.InOrStdin()
	if file, ok := options.Stdin.(*os.File); ok && len(files) == 0 && term.IsTerminal(int(file.Fd())) {
		return nil, usageError{errors.New("name the files to read, or - to type the rows")}
	}
	stderr, clearLine := cmd.ErrOrStderr(), ""
	if isTerminal(stderr) {
		options.Progress, clearLine = (&progressBar{out: stderr}).draw, eraseLine
	}
	options.Note = func(message string) { fmt.Fprintf(stderr, "%s%s\n", clearLine, message) }
	return input.Open(files, options)
}

func isTerminal(out io.Writer) bool {
	file, ok := out.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// reportSchema prints an inferred schema in the form that --schema takes.
func reportSchema(cmd *cobra.Command, columns schema.Schema) {
	fmt.Fprintf(cmd.ErrOrStderr(), "inferred schema: %s\n", columns)
}

// inferSchema reads all of the input for its schema.
func inferSchema(cmd *cobra.Command, in *input.Input) (schema.Schema, error) {
	const patience = 5 * time.Second
	if in.IsStream() {
		done := make(chan struct{})
		hint := time.AfterFunc(patience, func() {
			defer close(done)
			fmt.Fprintln(cmd.ErrOrStderr(), "waiting for the end of the input to infer its schema; with --schema, rows are written as they come")
		})
		defer func() {
			if !hint.Stop() {
				<-done
			}
		}()
	}
	columns, err := in.Infer(cmd.Context())
	if err == nil {
		reportSchema(cmd, columns)
	}
	return columns, err
}

const (
	eraseLine      = "\r\x1b[K"
	barWidth       = 30
	redrawInterval = 100 * time.Millisecond
)

// progressBar shows a pass over the input on one line of a terminal.
type progressBar struct {
	out          io.Writer
	start, drawn time.Time
}

func (b *progressBar) draw(p input.Progress) {
	switch now := time.Now(); {
	case p.Done:
		fmt.Fprint(b.out, eraseLine)
		b.start = time.Time{}
	case b.start.IsZero():
		b.start, b.drawn = now, now
	case now.Sub(b.drawn) >= redrawInterval:
		b.drawn = now
		// The cursor goes back, so that other messages write over the bar and not after it.
		fmt.Fprint(b.out, eraseLine, progressLine(p, now.Sub(b.start)), "\r")
	}
}

func progressLine(p input.Progress, elapsed time.Duration) string {
	line := fmt.Sprintf("%d rows, %d MB, %.0f rows/s", p.Rows, p.Bytes/1e6, float64(p.Rows)/elapsed.Seconds())
	if p.Total == 0 {
		return line
	}
	done := min(p.Bytes, p.Total)
	return fmt.Sprintf("[%-*s] %3d%%  %s", barWidth, strings.Repeat("=", int(done*barWidth/p.Total)), done*100/p.Total, line)
}
