// Package input turns files and pipes of CSV, JSON, Parquet and Debezium events into batches.
//
// One goroutine cuts each source into blocks of whole records. Read converts the blocks in parallel
// and yields them in order; Infer makes of each a guess at the columns' types, and merges those.
package input

import (
	"context"
	"errors"
	"iter"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/skep-lake/skep/catalog/batch"
	"github.com/skep-lake/skep/catalog/schema"
)

const (
	blockSize  = 1 << 20
	maxColumns = 10_000
)

// maxRecordSize bounds a CSV row or a JSON object, so that a stray quote cannot fill the memory.
var maxRecordSize = 64 << 20

// Rows is a batch of the input. Its memory is the caller's to keep.
type Rows struct {
	Batch *batch.Batch
	// Present says of each column whether the rows' source names it: a file anywhere, a stream so
	// far. The others are null. A change event is a whole row, so it has them all.
	Present []bool
	// Kinds has the kind of each row of a changelog, and is nil for other input.
	Kinds []batch.RowKind

	stream *source // set if Present is that of these rows alone
}

// block is some whole records of one source.
type block interface {
	len() int
	// convert also does what observe does, unless seen is nil.
	convert(ctx context.Context, columns schema.Schema, seen *guess) (Rows, error)
	observe(table *guess) error
	// mayDeclare reports whether observe may give errDeclared.
	mayDeclare() bool
}

// Input is a list of files and pipes that are read as one table.
type Input struct {
	options Options
	sources []*source
	bytes   atomic.Int64 // read in this pass
	notes   sync.Mutex
	noted   map[string]bool
	stop    <-chan struct{}
	guessed *guessed // set by Guess, for one Read
	// hasPlainNulls says that one of Options.Nulls looks like a number or a date.
	hasPlainNulls bool
}

// Open finds the files that the paths name. A path is a file, a glob, or "-" for standard input,
// which is also what no paths mean.
func Open(paths []string, options Options) (*Input, error) {
	if len(paths) == 0 {
		paths = []string{stdinPath}
	}
	in := &Input{options: options, noted: map[string]bool{}}
	in.hasPlainNulls = slices.ContainsFunc(options.Nulls, func(word string) bool {
		_, isDate := plainDate(word)
		return isDate || readPlain(word).whole > 0
	})
	for _, path := range paths {
		if err := in.add(path); err != nil {
			return nil, err
		}
	}
	if len(in.sources) == 0 {
		return nil, errors.New("there is no file but " + successMarker)
	}
	return in, nil
}

// Close removes what was spooled to disk.
func (in *Input) Close() error {
	var errs []error
	for _, s := range in.sources {
		if s.pipe != nil {
			errs = append(errs, s.pipe.close())
		}
	}
	return errors.Join(errs...)
}

// IsStream reports whether a source is a pipe whose end has not been seen.
func (in *Input) IsStream() bool { return slices.ContainsFunc(in.sources, (*source).isStream) }

// IsChangelog reports whether the rows come with kinds.
func (in *Input) IsChangelog() bool { return in.options.Format == Debezium }

// StopOn makes Read end a pipe once stop is closed: with the whole rows that have been sent, and then
// ErrStopped. Ending the context would drop those that are on their way. Call it just before Read.
func (in *Input) StopOn(stop <-chan struct{}) { in.stop = stop }

// Read yields the rows of all sources in order, as valid batches of the given columns, and stops at
// the first error. Rows from a pipe are yielded as they arrive. A pipe can be read only once.
func (in *Input) Read(ctx context.Context, columns schema.Schema) iter.Seq2[Rows, error] {
	return func(yield func(Rows, error) bool) {
		meter, check := in.startPass(), in.checker()
		defer func() { in.guessed = nil }()
		defer meter.finish()
		var last Rows
		for result, err := range pipeline(ctx, in.sources, pass{columns: columns, isLast: true}, in.converter(columns)) {
			if err == nil {
				err = check(result)
			}
			if err != nil {
				yield(Rows{}, err)
				return
			}
			rows := result.rows
			if rows.stream != nil && rows.stream == last.stream {
				for i, was := range last.Present {
					rows.Present[i] = rows.Present[i] || was
				}
			}
			if last = rows; rows.Batch != nil && rows.Batch.Len() > 0 {
				if meter.add(rows.Batch.Len()); !yield(rows, nil) {
					return
				}
			}
		}
	}
}

func (in *Input) converter(columns schema.Schema) func(context.Context, block) (job, error) {
	var seed *guess
	if in.guessed != nil {
		seed = in.guessed.seed
	}
	return func(ctx context.Context, b block) (job, error) {
		return func() (result outcome, err error) {
			result = outcome{seen: seed.fork(), records: b.len()}
			result.rows, err = b.convert(ctx, columns, result.seen)
			return result, err
		}, nil
	}
}

// observeFirst does the part of convert that a block does not do as it goes.
func observeFirst(b block, seen *guess) error {
	if seen == nil {
		return nil
	}
	return unlessDeclared(b.observe(seen))
}

// note passes a message on once, however many passes come upon it.
func (in *Input) note(message string) {
	in.notes.Lock()
	defer in.notes.Unlock()
	if in.options.Note != nil && !in.noted[message] {
		in.noted[message] = true
		in.options.Note(message)
	}
}

// meter reports the progress of one pass.
type meter struct {
	in       *Input
	progress Progress
}

func (in *Input) startPass() *meter {
	in.bytes.Store(0)
	m := &meter{in: in}
	if !in.IsStream() {
		m.progress.Total = in.size()
	}
	return m
}

func (in *Input) size() (total int64) {
	for _, s := range in.sources {
		total += s.size
	}
	return total
}

func (m *meter) add(rows int) {
	m.progress.Rows += int64(rows)
	m.progress.Bytes = m.in.bytes.Load()
	if report := m.in.options.Progress; report != nil {
		report(m.progress)
	}
}

func (m *meter) finish() {
	m.progress.Done = true
	m.add(0)
}
