// Package migrate copies one Hive metastore's catalog to another.
//
// It stores no state. A pass compares the two and sends what the target lacks, so running again both
// resumes and catches up, and a pass that finds nothing to send is the verification. The source is
// only read, and nothing is dropped with its data.
//
// Partitions and statistics are most of what a source serves. They are read back from the target as
// soon as they are written, so that a later pass need not ask the source for them again.
package migrate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/skep-lake/skep/catalog"
	"github.com/skep-lake/skep/internal/lists"
	"github.com/skep-lake/skep/metastore"
)

const (
	// DefaultParallel is how many calls are in flight to each metastore.
	DefaultParallel = 8
	// copyPasses lets a copy catch up once with what changed while it ran.
	copyPasses = 2
)

// Options qualify a copy.
type Options struct {
	// Databases limits the copy to these. Roles are always copied.
	Databases []string
	// Check only compares.
	Check bool
	// Prune drops the entries that only the target has, in the databases that are copied.
	Prune bool
	// Overwrite replaces a table that is at another location in the target, or newer there.
	Overwrite bool
	Parallel  int
}

// Progress may be read while a copy runs. Its counts start anew with each pass.
type Progress struct {
	Pass                                    atomic.Int64
	Databases, Tables, OfTables, Partitions atomic.Int64
}

func (p *Progress) String() string {
	return fmt.Sprintf("%d databases, %d of %d tables, %d partitions", p.Databases.Load(), p.Tables.Load(), p.OfTables.Load(), p.Partitions.Load())
}

// Report is the outcome of a copy.
type Report struct {
	// Changes counts what was written to the target, by kind of object.
	Changes map[string]int
	// Differences names what the last pass found unlike the source. Without any, the copy is verified.
	Differences []string
	// Notes names what only the target has or decides.
	Notes []string
}

// A pass compares everything once.
type pass struct {
	Options
	source, target *metastore.Client
	progress       *Progress
	// calls bounds the work in flight, across tables and the batches of each.
	calls *semaphore.Weighted
	// earlier are the tables that the pass before this one has verified.
	earlier map[catalog.TableName]verifiedTable
	// differed is set by a difference. Each table is worked on by a copy of the pass with its own.
	differed *atomic.Bool
	*findings
}

type findings struct {
	mu          sync.Mutex
	report      Report
	constraints []tableConstraints
	verified    map[catalog.TableName]verifiedTable
	// skipped are the tables that are not copies of the source's.
	skipped map[catalog.TableName]bool
}

// Copy makes the target like the source, and verifies it. An object that cannot be copied is a
// difference in the report; an error means that the copy stopped.
func Copy(ctx context.Context, source, target *metastore.Client, opts Options, progress *Progress) (*Report, error) {
	changes := map[string]int{}
	var earlier map[catalog.TableName]verifiedTable
	for n := 1; ; n++ {
		p := &pass{Options: opts, source: source, target: target, progress: progress, earlier: earlier, differed: new(atomic.Bool)}
		p.findings = &findings{verified: map[catalog.TableName]verifiedTable{}, skipped: map[catalog.TableName]bool{}}
		p.calls, p.report.Changes, p.Check = semaphore.NewWeighted(int64(opts.Parallel)), map[string]int{}, opts.Check || n > copyPasses
		earlier = p.verified
		progress.Pass.Store(int64(n))
		for _, count := range []*atomic.Int64{&progress.Databases, &progress.Tables, &progress.OfTables, &progress.Partitions} {
			count.Store(0)
		}
		if err := p.run(ctx); err != nil {
			return nil, err
		}
		for kind, count := range p.report.Changes {
			changes[kind] += count
		}
		if len(p.report.Changes) == 0 {
			slices.Sort(p.report.Differences)
			slices.Sort(p.report.Notes)
			p.report.Changes = changes
			return &p.report, nil
		}
	}
}

func (p *pass) run(ctx context.Context) error {
	databases, err := p.source.DatabaseNames(ctx)
	if err != nil {
		return err
	}
	if len(p.Databases) > 0 {
		var chosen []string
		for _, name := range p.Databases {
			if chosen = append(chosen, catalog.FoldName(name)); !slices.Contains(databases, catalog.FoldName(name)) {
				return fmt.Errorf("%s has no database %s", p.source.URI(), name)
			}
		}
		databases = slices.Compact(slices.Sorted(slices.Values(chosen)))
	}
	var tables []catalog.TableName
	err = lists.DoAtOnce(ctx, p.Parallel, databases, func(ctx context.Context, name string) error {
		found, err := p.database(ctx, name)
		p.progress.Databases.Add(1)
		p.progress.OfTables.Add(int64(len(found)))
		p.mu.Lock()
		tables = append(tables, found...)
		p.mu.Unlock()
		return p.survive("database "+name, err)
	})
	if err != nil {
		return err
	}
	err = lists.DoAtOnce(ctx, p.Parallel, tables, func(ctx context.Context, name catalog.TableName) error {
		defer p.progress.Tables.Add(1)
		own := *p
		own.differed = new(atomic.Bool)
		return p.survive("table "+name.String(), own.table(ctx, name))
	})
	if err != nil {
		return err
	}
	// What refers to other objects comes after them.
	for _, step := range []struct {
		what string
		run  func(context.Context, []string) error
	}{{"constraints", p.copyConstraints}, {"functions", p.functions}, {"roles", p.roles}, {"privileges", p.privileges}} {
		if err := p.survive(step.what, step.run(ctx, databases)); err != nil {
			return err
		}
	}
	return nil
}

// survive turns a metastore's refusal into a difference. Any other error stops the copy.
func (p *pass) survive(subject string, err error) error {
	if _, refused := errors.AsType[*catalog.Error](err); refused || errors.Is(err, metastore.ErrUnknownMethod) {
		p.differs(subject, strings.ReplaceAll(err.Error(), "\n", " "))
		return nil
	}
	return err
}

func (p *pass) differs(subject, how string) {
	p.differed.Store(true)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.report.Differences = append(p.report.Differences, subject+": "+how)
}

func (p *pass) note(subject, what string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.report.Notes = append(p.report.Notes, subject+": "+what)
}

// How an object can differ.
const (
	missing = "missing"
	changed = "not as in the source"
	extra   = "only in the target; --prune drops it"
)

// fix removes one difference from some objects of a kind, or reports it if the pass may not.
func (p *pass) fix(kind, how string, names []string, apply func() error) error {
	if len(names) == 0 {
		return nil
	}
	if p.Check || how == extra && !p.Prune {
		for _, name := range names {
			p.differs(kind+" "+name, how)
		}
		return nil
	}
	if err := apply(); err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.report.Changes[kind] += len(names)
	return nil
}

// settle runs a comparison with the target, and if that has written anything, once more as a check.
func (p *pass) settle(compare func(*pass) (unlike bool, err error)) error {
	unlike, err := compare(p)
	if unlike && err == nil && !p.Check {
		checking := *p
		checking.Check = true
		_, err = compare(&checking)
	}
	return err
}

// fixOne is fix for one object, whose refusal stops no other.
func (p *pass) fixOne(kind, how, name string, apply func() error) error {
	return p.survive(kind+" "+name, p.fix(kind, how, []string{name}, apply))
}

// database returns the names of the source's tables.
func (p *pass) database(ctx context.Context, name string) ([]catalog.TableName, error) {
	want, err := p.source.Database(ctx, name)
	if err != nil {
		return nil, err
	}
	have, err := p.target.Database(ctx, name)
	switch {
	case errors.Is(err, catalog.ErrNotFound):
		if err = p.fix("database", missing, []string{name}, func() error { return p.target.CreateDatabase(ctx, want) }); p.Check {
			return nil, err
		}
	case err != nil:
	case want.Owner != "" && want.Owner != have.Owner || !alike(want.Parameters, have.Parameters):
		err = p.fixOne("database", changed, name, func() error { return p.target.AlterDatabase(ctx, want) })
	}
	if err != nil {
		return nil, err
	}
	if have != nil && have.Location != want.Location && name != catalog.DefaultDatabase {
		p.note("database "+name, "new tables go to "+catalog.MaskedLocation(have.Location)+", since it was there already")
	}
	// The target is listed first, so that a table made meanwhile does not look dropped.
	present, err := p.target.TableNames(ctx, name)
	if err != nil {
		return nil, err
	}
	names, err := p.source.TableNames(ctx, name)
	if err != nil {
		return nil, err
	}
	for _, table := range without(present, names) {
		if err := p.extraTable(ctx, catalog.TableName{Database: name, Table: table}); err != nil {
			return nil, err
		}
	}
	tables := make([]catalog.TableName, len(names))
	for i, table := range names {
		tables[i] = catalog.TableName{Database: name, Table: table}
	}
	return tables, nil
}

func setOf(names []string) map[string]bool {
	set := make(map[string]bool, len(names))
	for _, name := range names {
		set[name] = true
	}
	return set
}

func without(all, others []string) []string {
	known := setOf(others)
	return slices.DeleteFunc(slices.Clone(all), func(name string) bool { return known[name] })
}

func (p *pass) extraTable(ctx context.Context, name catalog.TableName) error {
	if !p.Prune {
		p.skip(name)
		p.note("table "+name.String(), extra)
		return nil
	}
	return p.fixOne("table", extra, name.String(), func() error { return p.target.DropTable(ctx, name, catalog.DropOptions{IfExists: true}) })
}

func (p *pass) skip(name catalog.TableName) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.skipped[name] = true
}
