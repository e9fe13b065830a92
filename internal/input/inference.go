package input

import (
	"context"
	"errors"
	"slices"

	"github.com/skep-lake/skep/catalog/schema"
)

// sampleSize is how much text Guess goes by. A smaller input is not worth guessing at.
const sampleSize = 4 * blockSize

// ErrWrongGuess says that later rows need other columns than Guess gave.
var ErrWrongGuess = errors.New("the first rows did not show the schema")

// errDeclared ends a pass over a source that states its own schema.
var errDeclared = errors.New("the schema is declared")

// Infer returns columns that hold every value of the input exactly. It reads all rows, and spools
// pipes to disk for Read, unless a source declares its schema.
func (in *Input) Infer(ctx context.Context) (schema.Schema, error) {
	in.guessed = nil
	table, meter := newTableGuess(&in.options), in.startPass()
	defer meter.finish()
	for result, err := range pipeline(ctx, in.sources, pass{}, in.observer()) {
		if err == nil {
			err = table.take(result)
		}
		if err != nil {
			return nil, err
		}
		meter.add(result.records)
	}
	if len(table.fields) == 0 {
		return nil, errors.New("the input has no rows to infer a schema from; pass --schema")
	}
	in.explain(table)
	return table.fieldTypes(), nil
}

func (in *Input) explain(table *guess) {
	for _, g := range table.fields {
		if note := g.explain(); note != "" {
			in.note(note)
		}
	}
}

// observer plans the jobs of a pass that only looks at values. The first rows are looked at on the
// spot, as are those that may end the pass, and later blocks start from what they show.
func (in *Input) observer() func(context.Context, block) (job, error) {
	var seed *guess
	return func(_ context.Context, b block) (job, error) {
		if from := seed; from != nil && !b.mayDeclare() {
			return func() (outcome, error) {
				seen := from.fork()
				return outcome{seen: seen, records: b.len()}, b.observe(seen)
			}, nil
		}
		seen := newTableGuess(&in.options)
		err := b.observe(seen)
		if seed == nil && b.len() > 0 {
			seed = seen
		}
		return func() (outcome, error) { return outcome{seen: seen, records: b.len()}, unlessDeclared(err) }, err
	}
}

func unlessDeclared(err error) error {
	if errors.Is(err, errDeclared) {
		return nil
	}
	return err
}

// take adds the outcome of a block to the table's guess, or settles the source that has ended.
func (g *guess) take(result outcome) error {
	s := result.source
	if !result.isEnd {
		if err := g.mergeTable(result.seen); err != nil {
			return &placedError{s.name, err}
		}
		return nil
	}
	if s.pipe != nil {
		s.size = s.pipe.spooled
	}
	s.surveyed.Do(func() {})
	s.habits, s.survey = g.habits(), nil
	return g.settle(s.habits)
}

// guessed is what the start of the input suggests.
type guessed struct {
	seed    *guess
	records int
	// columns differ from unsettled where the end of a source decides what a mark means.
	columns, unsettled schema.Schema
}

// Guess returns the columns that the first rows of large files suggest, or else nil. It spares Infer's
// pass: the next Read looks at every value as it goes, and if it ends without an error these are the
// columns that Infer gives. After ErrWrongGuess or any other error, drop its rows and call Infer.
func (in *Input) Guess(ctx context.Context) schema.Schema {
	if in.size() <= sampleSize || slices.ContainsFunc(in.sources, func(s *source) bool { return s.pipe != nil }) {
		return nil
	}
	table, records, blocks := newTableGuess(&in.options), 0, 0
	for result, err := range pipeline(ctx, in.sources[:1], pass{isAside: true}, in.observer()) {
		if err != nil || !result.isEnd && table.mergeTable(result.seen) != nil {
			return nil
		}
		if records, blocks = records+result.records, blocks+1; blocks*blockSize >= sampleSize {
			break
		}
	}
	if records == 0 || len(table.fields) == 0 {
		return nil
	}
	in.guessed = &guessed{seed: table.fork(), records: records, unsettled: table.fieldTypes()}
	_ = table.settle(table.habits()) // later rows may clear up the doubt
	in.guessed.columns = table.fieldTypes()
	return in.guessed.columns
}

// checker returns a function that is shown each outcome of a Read in turn, and tells a wrong guess as soon as it can.
func (in *Input) checker() func(outcome) error {
	if in.guessed == nil {
		return func(outcome) error { return nil }
	}
	table, records := newTableGuess(&in.options), 0
	return func(result outcome) error {
		if err := table.take(result); err != nil {
			return err
		}
		columns, isLast := table.fieldTypes(), result.isEnd && result.source == in.sources[len(in.sources)-1]
		records += result.records
		switch {
		case !isLast && (records < in.guessed.records || columns.Equal(in.guessed.unsettled)):
		case !columns.Equal(in.guessed.columns):
			return ErrWrongGuess
		case isLast:
			in.explain(table)
		}
		return nil
	}
}
