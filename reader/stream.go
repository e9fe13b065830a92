package reader

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync/atomic"
	"time"

	"github.com/skep-lake/skep/internal/hudi"
)

// Plans plans a query. A snapshot or a range is one plan, or with a limit perhaps two. A stream, a resumed
// read and a read of changes are one plan for each commit, to be read in turn; a stream ends only with the context, or
// at the query's limit. There is always a first plan, if only one without tasks.
func (t *Table) Plans(ctx context.Context, q Query) iter.Seq2[*Plan, error] {
	return sequence(func(emit func(*Plan) bool) error {
		p, err := t.newPlanner(q)
		if err != nil {
			return err
		}
		p.rowsLeft = new(atomic.Int64)
		p.rowsLeft.Store(q.Limit)
		more := func(plan *Plan) bool { return emit(plan) && (q.Limit == 0 || p.rowsLeft.Load() > 0) }
		if !p.goesByCommit() {
			return p.planInParts(ctx, more)
		}
		return p.stream(ctx, more)
	})
}

// Plan plans a snapshot or a range. Other queries need Plans.
func (t *Table) Plan(ctx context.Context, q Query) (*Plan, error) {
	p, err := t.newPlanner(q)
	if err != nil {
		return nil, err
	}
	if p.goesByCommit() {
		return nil, errors.New("this query has a plan for each commit; use Plans")
	}
	return p.planOnce(ctx, everywhere)
}

// planner plans one query.
type planner struct {
	Query
	owner    *Table
	from, to string
	rowsLeft *atomic.Int64 // shared by the plans that Plans yields; nil for a single plan
}

func (t *Table) newPlanner(q Query) (*planner, error) {
	if err := q.Validate(); err != nil {
		return nil, err
	}
	config := t.handle().Last().Config
	q.ReadOptimized = (q.ReadOptimized || t.handle().ReadOptimized()) && config.Type == hudi.MergeOnRead
	p := &planner{Query: q, owner: t}
	var err error
	if p.from, p.to, err = q.instants(config); err != nil {
		return nil, err
	}
	switch isIncremental := p.goesByCommit() || p.from != "" && p.from != Earliest; {
	case isIncremental && !config.MetaFields:
		return nil, fmt.Errorf("reading by commit from a table with %s=false, whose rows have no commit time: %w", hudi.PropMetaFields, errors.ErrUnsupported)
	case p.goesByCommit() && q.ReadOptimized:
		return nil, fmt.Errorf("following the read-optimized view, which only compaction changes; read the table or its _rt name: %w", errors.ErrUnsupported)
	}
	return p, nil
}

func (p *planner) goesByCommit() bool { return p.Follow || p.Resume != "" || p.Changes && p.from != "" }

func (p *planner) stream(ctx context.Context, emit func(*Plan) bool) error {
	first, at, err := p.start(ctx)
	if err != nil || !emit(first) {
		return err
	}
	for {
		table, err := p.owner.reload(ctx)
		if err != nil {
			return err
		}
		instants, err := table.InstantsSince(ctx, at.oldestUnread())
		if err != nil {
			return err
		}
		at = at.settled(table.Timeline, instants)
		for _, commit := range p.unread(table, instants, at) {
			next := at.flipped(commit.Time).settled(table.Timeline, instants)
			plan, err := p.planCommit(ctx, table, commit, at, next)
			if err != nil {
				return fmt.Errorf("commit %s: %w", commit.Time, err)
			}
			if at = next; !emit(plan) {
				return nil
			}
		}
		if !p.Follow {
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(cmp.Or(p.CheckInterval, DefaultCheckInterval)):
		}
	}
}

// start returns a stream's first plan, which holds the table's rows if it starts with a snapshot.
func (p *planner) start(ctx context.Context) (*Plan, progress, error) {
	table, err := p.owner.reload(ctx)
	if err != nil {
		return nil, progress{}, err
	}
	at := progress{through: "0"}
	switch {
	case p.Resume != "":
		at, err = p.Resume.parse()
	case p.from == "":
		at, err = beforeLatest(ctx, table)
	case p.from != Earliest:
		at = progressBefore(p.from)
	case !p.Changes || !hasWholeHistory(ctx, table):
		plan, err := p.planOnce(ctx, everywhere)
		if err != nil {
			return nil, at, err
		}
		at, err = plan.Position.parse()
		return plan, at, err
	}
	if err != nil {
		return nil, at, err
	}
	plan, err := p.newPlan(ctx, table, p.to, at)
	return plan, at, err
}

// beforeLatest leaves unread the last commit that changed rows, and all that is pending.
func beforeLatest(ctx context.Context, table *hudi.Table) (progress, error) {
	at := progressAt(table.Timeline, "")
	for _, i := range slices.Backward(inReadingOrder(table, table.Timeline.Commits())) {
		at = at.flipped(i.Time)
		if commit, err := table.Commit(ctx, i); err != nil || !commit.IsTableService() {
			return at, err
		}
	}
	return at, nil
}

// hasWholeHistory reports whether every commit can be replayed. In doubt it cannot.
func hasWholeHistory(ctx context.Context, table *hudi.Table) bool {
	cleaned, err := table.CleanedSince(ctx, "")
	return err == nil && len(cleaned.Files) == 0
}

func (p *planner) unread(table *hudi.Table, instants []hudi.Instant, at progress) []hudi.Instant {
	return inReadingOrder(table, slices.DeleteFunc(slices.Clone(instants), func(i hudi.Instant) bool {
		return !i.IsCommit() || at.hasRead(i.Time) || p.to != "" && i.Time > p.to
	}))
}

// inReadingOrder sorts commits by completion where the table records it. Elsewhere they stay in order of
// their times, which is as good: commits that overlapped in time cannot have changed the same file group.
func inReadingOrder(table *hudi.Table, commits []hudi.Instant) []hudi.Instant {
	if table.Config.HasCompletionTimes() {
		slices.SortStableFunc(commits, func(a, b hudi.Instant) int { return cmp.Compare(max(a.Time, a.Completed), max(b.Time, b.Completed)) })
	}
	return commits
}
