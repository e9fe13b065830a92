package reader

import (
	"context"
	"fmt"
	"path"

	"github.com/skep-lake/skep/internal/hudi"
)

// planCommit plans the step of a stream from one progress to the next.
func (p *planner) planCommit(ctx context.Context, table *hudi.Table, instant hudi.Instant, at, next progress) (*Plan, error) {
	plan, err := p.newPlan(ctx, table, p.to, next)
	if err != nil {
		return nil, err
	}
	plan.Commit = instant.Time
	commit, err := table.Commit(ctx, instant)
	if err != nil || commit.IsTableService() {
		return plan, err
	}
	touched := groupsOf([]*hudi.CommitMetadata{commit}, newPruner(table.Config, plan))
	listed, err := touched.list(ctx, table)
	if err != nil {
		return nil, err
	}
	if err := checkPresent(commit, listed); err != nil {
		return nil, err
	}
	now, err := p.owner.reload(ctx)
	if err != nil {
		return nil, err
	}
	find := func(at progress) (*hudi.View, []hudi.FileSlice, error) {
		view, err := table.ViewOf(ctx, at.hasRead)
		if err != nil {
			return nil, nil, err
		}
		found, err := slicesIn(ctx, view, listed, touched.has)
		if err == nil {
			err = checkRetained(ctx, now, instant.Time, view, found, touched.has)
		}
		if err == nil {
			err = checkComplete(table, found)
		}
		return view, found, err
	}
	var after, before []hudi.FileSlice
	if plan.view, after, err = find(next); err != nil {
		return nil, err
	}
	if p.Changes {
		plan.before, before, err = find(at)
		plan.Tasks = changeTasks(before, after, touched)
		return plan, err
	}
	plan.onlyWritten(instant.Time, instant.Time)
	for _, slice := range after {
		plan.Tasks = append(plan.Tasks, newTask(slice))
	}
	return plan, nil
}

// checkPresent makes sure that the files that a commit wrote are there, whoever may have removed them.
func checkPresent(commit *hudi.CommitMetadata, listed []hudi.Partition) error {
	for _, partition := range listed {
		names := map[string]bool{}
		for _, f := range partition.Files {
			names[f.Name] = true
		}
		for _, stat := range commit.WriteStats[partition.Path] {
			if _, isData := hudi.ParseFileName(path.Base(stat.Path)); isData && !names[path.Base(stat.Path)] {
				return fmt.Errorf("%w: %s is gone", ErrCleaned, stat.Path)
			}
		}
	}
	return nil
}
